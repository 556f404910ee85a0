#include "harness/startup/derivation.h"

namespace seqct {

void Derivation::step(const Step& step) {
  for (const Access& access : step.accesses) {
    if (access.reads) note_read(access.range());
  }
  if (!taint_) return;
  const Instruction& instruction = step.instruction;
  if (taint_->step(step).branch & kSecretLabel && !steered_frame_) {
    steered_frame_ = machine_.read(kRsp);
  }
  if (!steered_frame_) return;
  if (instruction.branch.kind == BranchKind::kReturn && machine_.read(kRsp) >= steered_frame_) {
    steered_frame_ = 0;
  }
  for (const Access& access : step.accesses) {
    if (access.writes && !instruction.uses_stack) taint_->label(access.range(), kSecretLabel);
  }
}

// Whatever a secret's buffer holds is secret, whoever put it there.
void Derivation::note_read(Range range) {
  for (Range secret : secrets_) {
    if (!secret.overlaps(range)) continue;
    if (!std::ranges::count(read_, secret.begin)) read_.push_back(secret.begin);
    if (!taint_) taint_.emplace(machine_).start({.inputs = false});
    taint_->label({std::max(secret.begin, range.begin), std::min(secret.end, range.end)},
                  kSecretLabel);
  }
}

std::vector<Range> live_secrets(const Taint& taint, const Machine& machine) {
  std::vector<Range> memory = taint.secret_memory();
  const Address top = machine.read(kRsp);
  if (const Memory::Area* stack = machine.memory().find(top)) {
    std::erase_if(
        memory, [&](Range range) { return range.begin >= stack->range.begin && range.end <= top; });
  }
  return memory;
}

Derived Derivation::derived() const {
  if (!taint_) return {};
  return {live_secrets(*taint_, machine_), taint_->secret_registers()};
}

}  // namespace seqct
