// Finds public inputs that take each side of each branch that they decide. As AFL++'s CmpLog does,
// it goes by the operands of comparisons.
#pragma once

#include "harness/attacker/scout.h"

namespace seqct {

struct Side {
  Address pc;
  bool taken;
  std::string instruction;
};

struct Paths {
  std::vector<Input> inputs;  // Each does something new, and those that take a new edge come first.
  bool is_steered = false;    // See Scout::Run.
  std::vector<Side> unreached;
  uint64_t discarded = 0;  // Inputs whose runs were not valid.
};

// `first` has the program's own values. `budget` is in instructions.
Paths search(Machine& machine, std::span<const Range> objects, const Input& first, uint64_t budget,
             Random& random);

}  // namespace seqct
