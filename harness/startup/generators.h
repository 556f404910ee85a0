// What the entry function draws from a generator that start-up seeded is secret. A public key or a
// nonce that start-up made from the same randomness is not. They differ in that a generator moves
// on: drawing from it changes its state, or a counter that lies beside that, or one anywhere that
// picks its bytes or is mixed with them. A pool that the kernel filled is no public key either.
#pragma once

#include "machine/program.h"

namespace seqct {

// The parts of start-up's randomness that the entry function reads, and that no slot fills.
struct Seeded {
  std::vector<Range> generators;
  std::vector<Range> data;
};

Seeded find_generators(Program program, const std::vector<Range>& random,
                       const std::vector<Range>& drawn);

}  // namespace seqct
