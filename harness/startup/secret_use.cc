#include "harness/startup/secret_use.h"

#include <bitset>
#include <unordered_set>

#include "harness/startup/explorer.h"

namespace seqct {
namespace {

constexpr RegisterSet kArguments = set_of(kRdi) | set_of(kRsi) | set_of(kRdx) | set_of(kRcx) |
                                   set_of(kR8) | set_of(kR9) | RegisterSet{0xff} << kFirstVector;

class SecretWatcher : public Driver {
 public:
  explicit SecretWatcher(Machine& machine) : machine_(machine) {
    for (const Slot& slot : machine.program().slots) {
      saw_a_secret_ |= slot.secrecy != Secrecy::kPublic;
      if (slot.secrecy == Secrecy::kSecret && !slot.in_register) unread_.push_back({slot.range()});
    }
  }

  bool saw_a_secret() const { return saw_a_secret_; }
  bool is_done() const { return saw_a_secret_ && unread_.empty(); }

  void run(const Input& input) {
    for (Secret& secret : unread_)
      secret.bytes.assign(secret.range.size(), kFresh), secret.values.reset();
    machine_.run(input, *this);
    for (Secret& secret : unread_) {
      secret.replaced =
          std::max<uint64_t>(secret.replaced, std::ranges::count(secret.bytes, kReadBack));
    }
  }

  std::vector<UnreadSecret> unread() const {
    std::vector<UnreadSecret> result;
    for (const Secret& secret : unread_)
      result.push_back({secret.range.begin, secret.replaced, secret.values.count()});
    return result;
  }

 private:
  enum State : uint8_t { kFresh, kOverwritten, kReadBack };

  struct Secret {
    Range range;
    std::vector<State> bytes;
    uint64_t replaced = 0;
    std::bitset<256> values;  // That the last run read back.

    std::span<State> within(Range other) {
      if (!range.overlaps(other)) return {};
      const Address begin = std::max(range.begin, other.begin);
      return {&bytes[begin - range.begin], std::min(range.end, other.end) - begin};
    }
  };

  void step(const Step& step) override {
    for (const Access& access : step.accesses) {
      if (access.reads) reading(access.range());
    }
    for (const Access& access : step.accesses) {
      if (access.writes) writing(access.range());
    }
    saw_a_secret_ |= step.instruction.effect == Effect::kMarkSecret;
    if (is_done()) machine_.finish(Ending::Kind::kFinished, {});
  }

  void reading(Range range) {
    for (Secret& secret : unread_) {
      for (State& state : secret.within(range)) {
        if (state != kOverwritten) continue;
        state = kReadBack;
        secret.values.set(
            machine_.memory().read_word(secret.range.begin + (&state - secret.bytes.data()), 1));
      }
    }
    std::erase_if(unread_,
                  [&](Secret& secret) { return std::ranges::count(secret.within(range), kFresh); });
  }

  void writing(Range range) override {
    for (Secret& secret : unread_) std::ranges::replace(secret.within(range), kFresh, kOverwritten);
  }

  Machine& machine_;
  std::vector<Secret> unread_;
  bool saw_a_secret_ = false;
};

class DerivedWatcher : public Driver {
 public:
  DerivedWatcher(Machine& machine, const Derived& derived) : machine_(machine), derived_(derived) {
    for (const Slot& slot : machine.program().slots) {
      if (!slot.in_register) slots_.push_back(slot.range());
    }
    slots_ = merged(std::move(slots_));
  }

  std::optional<Use> run(const Input& input) {
    registers_ = derived_.registers & kArguments;
    overwritten_.clear();
    machine_.run(input, *this);
    return use_;
  }

 private:
  void step(const Step& step) override {
    const Instruction& instruction = step.instruction;
    // Compilers push any register to align the stack.
    const RegisterSet data = instruction.uses_stack ? 0 : instruction.reads;
    if ((data | instruction.address_reads) & registers_) use_ = {instruction.pc()};
    registers_ &= ~instruction.writes;
    if (instruction.is_mark()) writing(machine_.marked());
    for (const Access& access : step.accesses) {
      if (!access.reads || instruction.uses_stack) continue;
      for (Address byte = access.address; byte < access.range().end && !use_; ++byte) {
        if (is_derived(byte) && !overwritten_.contains(byte)) use_ = {instruction.pc(), byte};
      }
    }
    for (const Access& access : step.accesses) {
      if (access.writes) writing(access.range());
    }
    if (use_) machine_.finish(Ending::Kind::kFinished, {});
  }

  void writing(Range range) override {
    if (!machine_.memory().allows(range, true)) return;
    for (Address byte = range.begin; byte < range.end; ++byte) {
      if (is_derived(byte)) overwritten_.insert(byte);
    }
  }

  bool is_derived(Address byte) const {
    return covers(derived_.memory, byte) && !covers(slots_, byte);
  }

  Machine& machine_;
  const Derived& derived_;
  std::vector<Range> slots_;
  RegisterSet registers_ = 0;
  std::unordered_set<Address> overwritten_;
  std::optional<Use> use_;
};

}  // namespace

std::vector<UnreadSecret> unread_secrets(const Program& program, uint64_t seed) {
  Explorer explorer(program);
  SecretWatcher watcher(explorer.machine());
  explorer.explore(seed, [&](const Input& input) {
    watcher.run(input);
    return !watcher.is_done();
  });
  if (!watcher.saw_a_secret()) {
    throw std::invalid_argument("nothing is secret: the entry function never reached SEQCT_SECRET");
  }
  return watcher.unread();
}

std::optional<Use> use_of(const Program& program, const Derived& derived, uint64_t seed) {
  Explorer explorer(program);
  DerivedWatcher watcher(explorer.machine(), derived);
  std::optional<Use> use;
  explorer.explore(seed, [&](const Input& input) { return !(use = watcher.run(input)); });
  return use;
}

}  // namespace seqct
