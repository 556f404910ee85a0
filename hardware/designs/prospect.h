// ProSpeCT (Daniel et al., USENIX Security 2023), as §7.3 builds it. Data is tainted if it comes
// from memory that is marked secret, and an instruction with a tainted operand waits until it is
// not speculative. Here taint also follows stores, so software need not mark the stack. A load
// that goes ahead of a store is speculation too, and may return a secret, so its dependants wait.
#pragma once

#include "hardware/designs/tracking.h"

namespace seqct {

class Prospect : public Tracking {
  Sequence track(const Step& step, Sequence self) override {
    const Instruction& instruction = step.instruction;
    Sequence operands = public_at(instruction.reads | instruction.address_reads);
    // Loading a secret is harmless, but an instruction that computes on what it loads is not.
    if (instruction.unit != Unit::kMove) operands = std::max(operands, loaded_public_at(step));
    propagate(step, self);
    return std::min(self, operands);
  }

  bool starts_tainted(const Slot* slot) const override {
    return slot && slot->secrecy != Secrecy::kPublic;
  }
};

}  // namespace seqct
