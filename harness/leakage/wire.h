// How a request and its estimate cross to Python.
#pragma once

#include "hardware/backend/wire.h"
#include "harness/leakage/estimate.h"

namespace seqct::leakage {

SEQCT_FIELDS(Geometry, sets, ways, line_bytes, hit_cycles, miss_cycles)
SEQCT_FIELDS(Request, cache, seed, cases)
SEQCT_FIELDS(Obstacle, pc, instruction, reason)
SEQCT_FIELDS(Estimate, observations, upper_bits, obstacle, ending, exhaustive, reads_secret,
             secret_bits, cases, public_inputs, instructions)

}  // namespace seqct::leakage
