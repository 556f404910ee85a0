// The operands of an instruction whose time depends on them.
#pragma once

#include "machine/machine.h"

namespace seqct {

struct Operands {
  uint64_t digest = 0;     // Equal only for equal operands.
  int quotient_bits = 0;   // Of an integer division: how many steps a divider needs.
  bool subnormal = false;  // Of floating-point arithmetic, which hardware is slow on.
};

// `step` is the one at which `machine` stands.
Operands operands_of(const Step& step, const Machine& machine);

}  // namespace seqct
