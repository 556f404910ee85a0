// Our model of Speculative Taint Tracking (Yu et al., MICRO 2019). What a load returns is tainted
// until that load is safe, and no address, branch or variable-time operation uses a tainted value.
// A load is not safe while it may have bypassed a store, as under the paper's Futuristic model. Our
// choice: a branch with tainted operands waits to execute, and not only to resolve.
#pragma once

#include "hardware/designs/tracking.h"

namespace seqct {

class Stt : public Tracking {
 protected:
  bool starts_tainted(const Slot*) const override { return false; }

  Sequence track(const Step& step, Sequence self) override {
    const Instruction& instruction = step.instruction;
    const Sequence data = instruction.loads ? self : public_at(instruction.reads);
    const bool transmits_data = instruction.is_branch() || instruction.is_variable_time();
    const Sequence guard = std::max(public_at(instruction.address_reads), transmits_data * data);
    write_registers(instruction, data);
    return guard;
  }
};

}  // namespace seqct
