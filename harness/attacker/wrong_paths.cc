#include "harness/attacker/wrong_paths.h"

#include "harness/attacker/scout.h"

namespace seqct {
namespace {

using enum Event::Kind;

// More than any core has in flight.
constexpr size_t kRememberedStores = 512;
constexpr uint64_t kRememberedInstructions = 1 << 14;
constexpr size_t kMostReaches = 64;
constexpr int kReachesOfOneLoad = 2;
// A landing copies all that the run has written, so only a few long skips get one.
constexpr uint64_t kLongSkip = 100'000;
constexpr size_t kMostLandings = 16;

}  // namespace

WrongPaths::WrongPaths(Tester& tester)
    : tester_(tester), machine_(tester.machine()), taint_(std::in_place, machine_) {}

WrongPaths::Run WrongPaths::follow(const Input& input, const StartState& start,
                                   std::optional<Secrecy> by_word) {
  if (!machine_.program().skipped.empty() && (by_word != by_word_ || input != input_)) {
    landings_.clear();
    input_ = input;
  }
  by_word_ = by_word;
  this->start();
  machine_.overhear(this);
  const HardwareRun hardware = tester_.run(input, start, tester_.design(), {}, this);
  machine_.overhear(nullptr);
  run_.hardware = hardware;
  spent_ += cost_of(hardware.outcome, input) + number_;
  return std::move(run_);
}

std::optional<uint64_t> WrongPaths::read(Site site, Gauge::Reading reading, const Input& input,
                                         const StartState& start) {
  struct Reader : Follower {
    explicit Reader(Gauge gauge) : gauge(gauge) {}
    void start() override { gauge.restart(); }
    void step(const Step& step, uint64_t, Speculation) override { gauge.step(step); }
    void bypassed(Range, Address) override {}
    void checkpoint() override {}
    void rollback() override {}
    void event(const Event&, uint64_t) override {}

    Gauge gauge;
  } reader({machine_, site, reading});
  spent_ += cost_of(tester_.run(input, start, tester_.design(), {}, &reader).outcome, input);
  return reader.gauge.value();
}

void WrongPaths::start() {
  taint_->start({.by_word = by_word_});
  run_ = {};
  occurrences_.clear();
  calls_.clear();
  flags_.reset();
  bypass_.reset();
  wanted_landing_.reset();
  stores_.clear();
  checkpoints_.clear();
  suspects_.clear();
  early_.clear();
  number_ = store_count_ = 0;
}

void WrongPaths::skipping(const Repeat& repeat) {
  if (const auto known = landings_.find(repeat.instructions.end); known != landings_.end()) {
    machine_.land(known->second.machine);
    taint_.emplace(known->second.taint);
  } else if (repeat.instructions.size() >= kLongSkip && landings_.size() < kMostLandings) {
    wanted_landing_ = repeat.instructions.end;
  }
}

void WrongPaths::entered() {
  if (std::exchange(wanted_landing_, std::nullopt) != machine_.instructions()) return;
  if (std::optional<Machine::Landing> landing = machine_.landing())
    landings_.emplace(machine_.instructions(), Landing{std::move(*landing), *taint_});
}

void WrongPaths::checkpoint() {
  taint_->checkpoint();
  checkpoints_.push_back({store_count_, calls_});
}

void WrongPaths::rollback() {
  taint_->rollback();
  for (; store_count_ > checkpoints_.back().stores; --store_count_) {
    if (!stores_.empty()) stores_.pop_back();
  }
  calls_ = std::move(checkpoints_.back().calls);
  checkpoints_.pop_back();
  bypass_.reset();
}

// A load that bypasses a store gets the labels, too, that the store replaced.
Exposure WrongPaths::step_taint(const Step& step) {
  std::vector<std::pair<Address, Labels>> hidden;
  if (const auto bypass = std::exchange(bypass_, std::nullopt)) {
    const auto [bypassed, range] = *bypass;
    for (Address byte = range.begin; byte < range.end; ++byte)
      hidden.emplace_back(byte, taint_->labels_at(byte));
    for (const Overwritten& store : stores_ | std::views::reverse) {
      if (!store.range.overlaps(range)) continue;
      for (Address byte = range.begin; byte < range.end; ++byte) {
        if (store.range.contains(byte))
          taint_->replace(byte, store.labels[byte - store.range.begin]);
      }
      if (store.pc == bypassed) break;
    }
  }
  for (const Access& access : step.accesses) {
    if (!access.writes || step.faults || access.size > kLineSize) continue;
    if (stores_.size() == kRememberedStores) stores_.pop_front();
    Overwritten& store = stores_.emplace_back(Overwritten{step.instruction.pc(), access.range()});
    for (int i = 0; i < access.size; ++i) store.labels[i] = taint_->labels_at(access.address + i);
    ++store_count_;
    std::erase_if(hidden, [&](const auto& byte) { return access.range().contains(byte.first); });
  }
  const Exposure exposure = taint_->step(step);
  for (const auto& [byte, labels] : hidden) taint_->replace(byte, labels);
  return exposure;
}

void WrongPaths::note_reach(Site site, Speculation speculation, Labels labels) {
  const Source source = speculation.source;
  const Address lever = source == Source::kStl ? bypassed_store_ : speculation.origin;
  const auto is_same = [&](const Reach& reach) {
    return reach.site.pc == site.pc && reach.source == source && reach.lever == lever;
  };
  if (run_.reaches.size() >= kMostReaches ||
      std::ranges::count_if(run_.reaches, is_same) >= kReachesOfOneLoad)
    return;
  run_.reaches.push_back({site, source, lever, labels, taint_->secret_memory()});
}

void WrongPaths::step(const Step& step, uint64_t number, Speculation speculation) {
  const Instruction& instruction = step.instruction;
  if (bypass_ && speculation.origin == instruction.pc()) bypassed_store_ = bypass_->first;
  const Exposure exposure = step_taint(step);
  number_ = number;
  const bool is_wrong = speculation.source != Source::kSequential;
  if (by_word_ && (instruction.loads || sets_flags(instruction))) {
    const Site site = occurrences_.next(instruction.pc());
    if (sets_flags(instruction)) flags_ = {site, distance_bytes(step)};
    if (is_wrong && instruction.loads &&
        (exposure.address & (kPublicLabel | kSecretLabel)) == kPublicLabel) {
      note_reach(site, speculation, exposure.address);
    }
  }
  const Labels labels = exposure.address | exposure.branch | exposure.operands;
  if (is_wrong && labels & kSecretLabel) {
    Suspect suspect{&instruction, {speculation, {}, calls_.callers(), labels}, exposure};
    if (flags_ && instruction.branch.kind == BranchKind::kConditional) {
      std::tie(suspect.leak.comparison, suspect.leak.bytes) = *flags_;
    }
    for (size_t i = 0; i < step.accesses.size(); ++i) {
      const uint64_t bits =
          exposure.secret_address_bits[std::min(i, exposure.secret_address_bits.size() - 1)];
      if (bits <= suspect.address.secret) continue;
      suspect.address = {step.accesses[i].address, bits};
      suspect.size = step.accesses[i].size;
    }
    for (const auto& [event, owner] : early_) {
      if (owner == number) weigh(suspect, event);
    }
    suspects_.emplace(number, std::move(suspect));
    while (suspects_.begin()->first + kRememberedInstructions < number)
      suspects_.erase(suspects_.begin());
  }
  early_.clear();
  calls_.step(step);
}

void WrongPaths::event(const Event& event, uint64_t number) {
  if (number > number_) return early_.emplace_back(event, number), void();
  if (const auto suspect = suspects_.find(number); suspect != suspects_.end())
    weigh(suspect->second, event);
}

// Asks the observer itself, so that one which a user adds needs to say nothing more.
bool WrongPaths::sees(Event::Kind kind) const {
  const auto digest = [&](Address address) {
    HardwareTrace trace;
    const std::unique_ptr<Observer> observer = tester_.observer().make();
    observer->observe({kind, Level::kL1d, address}, trace);
    observer->observe({kEnd}, trace);
    return trace.digest;
  };
  return digest(kPageSize) != digest(2 * kPageSize + kLineSize);
}

bool WrongPaths::shows(const Suspect& suspect, const Event& event) const {
  const auto differ = [](Address a, Address b, Address unit) { return a / unit != b / unit; };
  if (event.kind == kDivide) return tester_.observer().sees_time;
  if (event.kind == kResolve) {
    const Branch& branch = suspect.instruction->branch;
    return sees(kResolve) ||
           (sees(kFetch) && differ(branch.encoded_target, branch.fall_through, kLineSize)) ||
           (sees(kTranslateCode) && differ(branch.encoded_target, branch.fall_through, kPageSize));
  }
  const Address unit = event.kind == kTranslateData ? kPageSize : kLineSize;
  const Address lowest = suspect.address.lowest(), highest = suspect.address.highest();
  return (differ(lowest, highest, unit) ||
          differ(lowest + suspect.size - 1, highest + suspect.size - 1, unit)) &&
         sees(event.kind);
}

void WrongPaths::weigh(const Suspect& suspect, const Event& event) {
  const Instruction& instruction = *suspect.instruction;
  const bool moves_data = event.kind == kLoad || event.kind == kStore || event.kind == kFlush ||
                          event.kind == kTranslateData ||
                          (event.kind == kFill && event.level == Level::kL1d);
  const Labels labels = event.kind == kDivide    ? suspect.exposure.operands
                        : event.kind == kResolve ? suspect.exposure.branch
                        : moves_data             ? suspect.exposure.address
                                                 : 0;
  if (!(labels & kSecretLabel)) return;
  run_.transmits = true;
  if (!shows(suspect, event)) return;
  const auto [entry, is_new] =
      run_.leaks.try_emplace({instruction.pc(), suspect.leak.speculation.source}, suspect.leak);
  Leak& leak = entry->second;
  if (is_new) {
    leak.transmitter = event.kind == kDivide                      ? unit_name_of(instruction)
                       : event.kind == kResolve                   ? "branch"
                       : instruction.effect == Effect::kFlush     ? "flush"
                       : instruction.stores && !instruction.loads ? "store"
                                                                  : "load";
  }
  leak.digest = combine(leak.digest, event.address);
}

}  // namespace seqct
