// Speculative Privacy Tracking (Choudhary et al., MICRO 2021) under its Spectre model. All data is
// tainted until the right path has leaked it, and a transmitter with a tainted operand waits until
// it is not speculative. Values are untainted forwards and through memory, but not backwards.
// A load goes ahead of older stores, and what it returns is unknown until they have addresses.
#pragma once

#include "hardware/designs/tracking.h"

namespace seqct {

class Spt : public Tracking {
 protected:
  Sequence track(const Step& step, Sequence self) override {
    const Instruction& instruction = step.instruction;
    const Sequence guard = std::min(self, transmitted_public_at(step));
    // An address gives away a register only if its other part is known, and no mask hides any of
    // it.
    RegisterSet tainted = 0;
    for_each_register(instruction.address_reads, [&](int reg) {
      if (public_at(set_of(reg)) == kAlwaysTainted) tainted |= set_of(reg);
    });
    if (std::has_single_bit(tainted) && !instruction.repeats && !instruction.by_element &&
        !instruction.memory[0].narrow && instruction.memory[0].bit_index == kNoRegister) {
      write_register(std::countr_zero(tainted), self);
    }
    propagate(step, self);
    return guard;
  }

  bool starts_tainted(const Slot*) const override { return true; }

  virtual Sequence transmitted_public_at(const Step& step) const {
    const Instruction& instruction = step.instruction;
    const Sequence address = public_at(instruction.address_reads);
    if (!instruction.is_branch() && !instruction.is_variable_time()) return address;
    return std::max({address, public_at(instruction.reads), loaded_public_at(step)});
  }
};

}  // namespace seqct
