#include "hardware/backend/observer.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

namespace seqct {
namespace {

using enum Event::Kind;

// The adversary of §6.3.
class Everything : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    const uint64_t what = static_cast<uint64_t>(event.kind) << 2 | static_cast<int>(event.level);
    trace.add(scramble(event.address) + (event.cycle << 8 | what), event);
  }
};

template <Level kLevel>
class FinalCache : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    if (event.kind == kFill && event.level == kLevel) contents_ += scramble(event.address);
    if (event.kind == kEvict && event.level == kLevel) contents_ -= scramble(event.address);
    if (event.kind == kEnd) trace.add(contents_, event);
  }

  uint64_t contents_ = 0;
};

// Sees code and data move from one line to another, and not when.
class Lines : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    const bool code = event.kind == kFetch;
    if (!code && event.kind != kLoad && event.kind != kStore) return;
    if (std::exchange(last_[code], event.address) != event.address) {
      trace.add(event.address | code, event);
    }
  }

  Address last_[2] = {};
};

// Sees page faults. They come in program order, whichever access a cache miss holds up.
class Pages : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    if (event.kind == kTranslateData) data_.emplace(number, event);
    if (event.kind == kTranslateCode && (code_.empty() || code_.back().address != event.address)) {
      code_.push_back(event);
    }
    while (data_.size() > (event.kind == kEnd ? 0 : kReordered)) {
      const Event oldest = data_.extract(data_.begin()).mapped();
      if (std::exchange(last_, oldest.address) != oldest.address) {
        trace.add(combine(oldest.address, page_of(oldest.pc)), oldest);
      }
    }
    if (event.kind != kEnd) return;
    for (const Event& move : code_) trace.add(move.address, move);
  }

  static constexpr size_t kReordered = 1 << 14;  // More translations than can overtake one.
  std::multimap<uint64_t, Event> data_;
  std::vector<Event> code_;
  Address last_ = 0;
};

// The lines in every cache that holds data, and the order in which the L1 would evict its own.
template <bool kAndTime>
class DataCaches : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    // The L2 and the L3 hold code too, which is not what this attacker probes.
    if (event.kind == kFetch) code_.insert(event.address);
    if (event.kind == kFill || event.kind == kEvict) {
      if (event.level == Level::kL1i) return;
      const uint64_t token = combine(event.address, static_cast<uint64_t>(event.level));
      const uint64_t change = event.kind == kFill ? token : -token;
      (event.level == Level::kL1d ? state_ : outer_[event.address]) += change;
    }
    if (event.kind == kHolds) state_ += combine(~event.address, event.cycle);
    if (event.kind != kEnd) return;
    for (const auto& [line, change] : outer_) state_ += code_.contains(line) ? 0 : change;
    trace.add(state_ + kAndTime * event.cycle, event);
  }

  uint64_t state_ = 0;
  std::set<Address> code_;
  std::map<Address, uint64_t> outer_;
};

// The attacker empties the TLBs first, and they are large enough to keep every page.
class Tlbs : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    if (event.kind == kTranslateCode || event.kind == kTranslateData) {
      const Address entry = event.address | (event.kind == kTranslateCode);
      if (entries_.insert(entry).second) state_ += scramble(entry);
    }
    if (event.kind == kEnd) trace.add(state_, event);
  }

  std::set<Address> entries_;
  uint64_t state_ = 0;
};

class TotalTime : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    if (event.kind == kEnd) trace.add(event.cycle, event);
  }
};

template <typename T>
std::unique_ptr<Observer> make() {
  return std::make_unique<T>();
}

constexpr ObserverKind kObservers[] = {
    {"full", "Every cache, TLB, predictor and BTU event, with its cycle", make<Everything>, true},
    {"l1d", "The final contents of the L1 data cache", make<FinalCache<Level::kL1d>>},
    {"l1i", "The final contents of the L1 instruction cache", make<FinalCache<Level::kL1i>>},
    {"caches", "The final data in each cache, and the L1's replacement state",
     make<DataCaches<false>>, false, true},
    {"caches+time", "Those, and the total number of cycles", make<DataCaches<true>>, true, true},
    {"tlbs", "The pages that have entered each TLB, in any order", make<Tlbs>},
    {"lines", "The sequence of code and data lines", make<Lines>},
    {"pages", "The sequence of code and data pages", make<Pages>},
    {"time", "The total number of cycles", make<TotalTime>, true},
};

}  // namespace

std::span<const ObserverKind> ObserverKind::all() { return kObservers; }

const ObserverKind& ObserverKind::named(std::string_view name) {
  return find_named(kObservers, name, "observer");
}

}  // namespace seqct
