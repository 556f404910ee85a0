// The memory whose use depends on secrets, as a cache sees it.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

struct Touched {
  Address pc;
  Range range;
  bool is_code;
};

struct Footprint {
  std::vector<Touched> touched;
  std::optional<Cause> problem;  // Why a run did not finish.
};

// Runs pairs of inputs that differ in their secrets. Returns the data of each instruction whose
// sequence of lines differed, and the instruction itself if it ran a different number of times.
// The data of `suspects` is included whether or not it differed.
Footprint footprint(Tester& tester, Program program, const std::vector<Address>& suspects,
                    uint64_t seed);

}  // namespace seqct
