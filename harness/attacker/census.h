// Runs a whole program, to learn which calls of its entry function are worth testing.
#pragma once

#include "machine/machine.h"

namespace seqct {

struct Census {
  uint64_t calls = 0;  // That began.
  // The first, and the later ones that run new code or read a secret in a new place.
  std::vector<uint64_t> notable;
  bool is_cut_short = false;  // The program might have made more calls.
};

// `machine` has loaded a program that observes every call.
Census take_census(Machine& machine, const Input& input);

}  // namespace seqct
