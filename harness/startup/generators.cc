#include "harness/startup/generators.h"

#include <tsl/robin_map.h>

#include "harness/startup/explorer.h"

namespace seqct {
namespace {

// A generator's key and its counter are in one structure, or are declared together.
constexpr Address kBeside = 256;

class StateWatcher : public Driver {
 public:
  // Only bytes beside `random` ones matter.
  explicit StateWatcher(const std::vector<Range>& random) {
    for (Range range : random) near_.push_back({range.begin - kBeside, range.end + kBeside});
    near_ = merged(std::move(near_));
  }

  bool was_read(Address byte) const {
    return states_.contains(byte) && states_.at(byte) != kWritten;
  }

  std::vector<Range> beside_advancing() const {
    std::vector<Range> ranges;
    for (const auto& [byte, state] : states_) {
      if (state == kAdvanced) ranges.push_back({byte - kBeside, byte + kBeside});
    }
    return merged(std::move(ranges));
  }

 private:
  enum State : uint8_t { kRead, kWritten, kAdvanced };

  void step(const Step& step) override {
    if (step.instruction.uses_stack) return;
    for (const Access& access : step.accesses) {
      if (!covers(near_, access.address)) continue;
      for (Address byte = access.address; byte < access.range().end; ++byte) {
        State& state = states_.try_emplace(byte, access.reads ? kRead : kWritten).first.value();
        if (access.writes && state == kRead) state = kAdvanced;
      }
    }
  }

  std::vector<Range> near_;
  tsl::robin_map<Address, State, Scramble> states_;
};

}  // namespace

Seeded find_generators(Program program, const std::vector<Range>& random) {
  program.calls.observed = Calls::kEvery;
  Explorer explorer(program);
  StateWatcher watcher(random);
  explorer.machine().run(input_in_memory(explorer.machine()), watcher);

  std::vector<Range> slots;
  for (const Slot& slot : program.slots) slots.push_back(slot.range());
  slots = merged(std::move(slots));
  const std::vector<Range> beside = watcher.beside_advancing();
  Seeded seeded;
  for (Range range : random) {
    const auto overlaps = [&](Range other) { return other.overlaps(range); };
    auto& list = std::ranges::any_of(beside, overlaps) ? seeded.generators : seeded.data;
    for (Address byte = range.begin; byte < range.end; ++byte) {
      if (!watcher.was_read(byte) || covers(slots, byte)) continue;
      if (list.empty() || list.back().end != byte) list.push_back({byte, byte});
      ++list.back().end;
    }
  }
  return seeded;
}

}  // namespace seqct
