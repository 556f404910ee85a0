// Fingerprints of architectural state, computed alike by the model and by every backend.
#pragma once

#include "machine/program.h"

namespace seqct {

uint64_t digest_of(std::span<const uint8_t> bytes, uint64_t seed);

// Leaves out the flags, many of which x86 does not define. A run's digest is this value plus
// `digest_of(line, its address)` for each line that differs from the start of the run.
uint64_t digest_of(const Registers& registers);

}  // namespace seqct
