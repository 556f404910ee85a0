#include "harness/startup/generators.h"

#include <tsl/robin_map.h>

#include "harness/startup/explorer.h"

namespace seqct {
namespace {

// A generator's key and its counter are in one structure, or are declared together.
constexpr Address kBeside = 256;
constexpr uint64_t kLargestNonce = 256;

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

// Where `after` differs from `before` as a position does: a pointer has moved, or a number has gone
// up by a little.
struct Cursors {
  std::vector<Range> pointers, counters;

  Cursors(const Machine& before, const Machine& after) {
    constexpr int kMostChangedBytes = 2;
    const Address top = before.read(kRsp);
    const Memory::Area* stack = before.memory().find(top);
    for (Range line : after.memory().changed_lines()) {
      for (Address at = line.begin; at < line.end; at += sizeof(Address)) {
        const Range word{at, at + sizeof(Address)};
        if (!before.memory().allows(word, true) || (before.memory().find(at) == stack && at <= top))
          continue;
        const uint64_t old = before.memory().read_word(at, word.size());
        const uint64_t now = after.memory().read_word(at, word.size());
        int changed = 0;
        for (uint64_t bits = old ^ now; bits; bits >>= 8) changed += (bits & 0xff) != 0;
        if (changed && before.memory().find(old)) {
          pointers.push_back(word);
        } else if (changed && changed <= kMostChangedBytes && now > old) {
          const Address first = at + std::countr_zero(old ^ now) / 8;
          counters.push_back({first, first + 1});
        }
      }
    }
  }
};

// Finds which of the `random` ranges a cursor picks bytes from, or a counter is mixed with.
class CursorWatcher : public Driver {
 public:
  CursorWatcher(const Machine& machine, const std::vector<Range>& random, const Cursors& cursors)
      : random_(random), taint_(machine) {
    taint_.start({.inputs = false});
    for (size_t i = 0; i < random.size(); ++i) taint_.label(random[i], label_of(i));
    for (Range range : cursors.pointers) taint_.label(range, kPointer);
    for (Range range : cursors.counters) taint_.label(range, kCounter);
  }

  bool is_generator(size_t range) const { return found_ & label_of(range); }

 private:
  static constexpr Labels kPointer = kPublicLabel, kCounter = kDoubtLabel;
  static constexpr int kFirstBit = 16;

  static Labels label_of(size_t range) {
    return Labels{1} << (kFirstBit + range % (64 - kFirstBit));
  }

  void step(const Step& step) override {
    const Exposure exposure = taint_.step(step);
    if (exposure.computed & kCounter) found_ |= exposure.computed;
    for (const Access& access : step.accesses) {
      if (exposure.address & kPointer && covers(random_, access.address)) found_ |= exposure.loaded;
    }
  }
  void unobserved(const Step& step) override { taint_.step(step); }

  const std::vector<Range>& random_;
  Taint taint_;
  Labels found_ = 0;
};

}  // namespace

Seeded find_generators(Program program, const std::vector<Range>& random,
                       const std::vector<Range>& drawn) {
  program.calls.observed = Calls::kEvery;
  Explorer explorer(program);
  StateWatcher watcher(random);
  const Input input = input_in_memory(explorer.machine());
  explorer.machine().run(input, watcher);

  std::vector<Range> slots;
  for (const Slot& slot : program.slots) slots.push_back(slot.range());
  slots = merged(std::move(slots));
  std::vector<Range> secret = watcher.beside_advancing();
  std::ranges::copy_if(drawn, std::back_inserter(secret),
                       [](Range range) { return range.size() > kLargestNonce; });
  Seeded seeded;
  const auto add_what_was_read = [&](Range range, std::vector<Range>& list) {
    for (Address byte = range.begin; byte < range.end; ++byte) {
      if (!watcher.was_read(byte) || covers(slots, byte)) continue;
      if (list.empty() || list.back().end != byte) list.push_back({byte, byte});
      ++list.back().end;
    }
  };
  std::vector<Range> undecided;
  for (Range range : random) {
    const auto overlaps = [&](Range other) { return other.overlaps(range); };
    std::vector<Range> read;
    add_what_was_read(range, std::ranges::any_of(secret, overlaps) ? seeded.generators : read);
    if (!read.empty()) undecided.push_back(range);
  }
  if (undecided.empty()) return seeded;

  Explorer again(program);
  CursorWatcher cursors(again.machine(), undecided, {again.machine(), explorer.machine()});
  again.machine().run(input, cursors);
  for (size_t i = 0; i < undecided.size(); ++i)
    add_what_was_read(undecided[i], cursors.is_generator(i) ? seeded.generators : seeded.data);
  return seeded;
}

}  // namespace seqct
