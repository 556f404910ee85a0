// Orders the instructions in flight: a younger one has a higher number. No instruction has 0, and
// the numbers of squashed instructions may be given out again.
#pragma once

#include <cstdint>

namespace seqct {

using Sequence = uint64_t;

}  // namespace seqct
