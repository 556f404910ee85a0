#include "harness/startup/stale_values.h"

#include <unordered_set>

#include "harness/startup/explorer.h"

namespace seqct {
namespace {

constexpr RegisterSet kArguments = set_of(kRdi) | set_of(kRsi) | set_of(kRdx) | set_of(kRcx) |
                                   set_of(kR8) | set_of(kR9) | RegisterSet{0xff} << kFirstVector;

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

  void unobserved(const Step& step) override {
    registers_ &= ~step.instruction.writes;
    for (const Access& access : step.accesses) {
      if (access.writes) writing(access.range());
    }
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

std::optional<Use> use_of(const Program& program, const Derived& derived,
                          const std::vector<Input>& inputs) {
  Explorer explorer(program);
  DerivedWatcher watcher(explorer.machine(), derived);
  for (const Input& input : inputs) {
    if (const std::optional<Use> use = watcher.run(input)) return use;
  }
  return std::nullopt;
}

}  // namespace seqct
