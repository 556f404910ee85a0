// Finds the code that counts as crypto.
#pragma once

#include "machine/program.h"

namespace seqct {

// The `chosen` functions and everything that they call, directly or as seen in a few runs.
// `functions` are the extents of all known functions.
std::vector<Range> find_crypto(const Program& program, std::vector<Range> functions,
                               const std::vector<Range>& chosen, uint64_t seed);

}  // namespace seqct
