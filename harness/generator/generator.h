// Random programs that are valid by construction: they terminate, stay in the sandbox, and keep
// secrets out of reach of non-crypto code, even on its wrong paths.
#pragma once

#include "harness/generator/writer.h"

namespace seqct {

// Any values make a valid program.
struct Genome {
  static constexpr size_t kMostGenes = 160;

  uint64_t shape = 0;           // Decides what holds for the whole program.
  std::vector<uint64_t> genes;  // One for each statement, in the order they are written.

  static Genome random(Random& random);
};

Listing generate(const Genome& genome, const Features& features);

}  // namespace seqct
