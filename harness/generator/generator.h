// Random programs that are valid by construction: they terminate, stay in the sandbox, and keep
// secrets out of reach of non-crypto code, even on its wrong paths.
#pragma once

#include "harness/generator/listing.h"
#include "machine/random.h"

namespace seqct {

// The constructs that a program may use. The first six are named after the suites whose leaks
// need them.
struct Features {
  bool v1 = true;            // Conditional branches and loops.
  bool v2 = true;            // Indirect jumps and calls.
  bool rsb = true;           // Returns that do not match their calls.
  bool v4 = true;            // Stores whose address is computed.
  bool redirect = true;      // Non-crypto code.
  bool interference = true;  // Bursts that compete for units, MSHRs and cache sets.
  // Division and floating-point arithmetic, which only some contracts allow on secrets.
  bool variable_time = false;
  // The newest processor whose instructions a program may have. Most have only those of the oldest,
  // and are the same whatever this is.
  std::string cpu = "x86-64";
};

// Any values make a valid program.
struct Genome {
  static constexpr size_t kMostGenes = 160;

  uint64_t shape = 0;           // Decides what holds for the whole program.
  std::vector<uint64_t> genes;  // One for each statement, in the order they are written.

  static Genome random(Random& random);
};

Listing generate(const Genome& genome, const Features& features);

}  // namespace seqct
