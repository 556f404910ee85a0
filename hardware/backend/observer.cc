#include "hardware/backend/observer.h"

#include <utility>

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

// Sees code and data move from one unit to another, and not when.
template <Event::Kind kCode, Event::Kind... kData>
class Moves : public Observer {
  void observe(const Event& event, HardwareTrace& trace) override {
    const bool code = event.kind == kCode;
    if (!code && ((event.kind != kData) && ...)) return;
    if (std::exchange(last_[code], event.address) != event.address) {
      trace.add(event.address | code, event);
    }
  }

  Address last_[2] = {};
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
    {"lines", "The sequence of code and data lines", make<Moves<kFetch, kLoad, kStore>>},
    {"pages", "The sequence of code and data pages", make<Moves<kTranslateCode, kTranslateData>>},
    {"time", "The total number of cycles", make<TotalTime>, true},
};

}  // namespace

std::span<const ObserverKind> ObserverKind::all() { return kObservers; }

const ObserverKind& ObserverKind::named(std::string_view name) {
  return find_named(kObservers, name, "observer");
}

}  // namespace seqct
