// Shows that a design has no wrong path on an input, at a tenth of the cost of running its core.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

// Runs `input` past the design's own front end. If every branch was waited for or replayed rightly,
// and no load can bypass a store, then the core runs the sequential path from any start state.
// Without hooks of its own, the design then sees no data but the operands of variable-time units.
// Returns its counters only in that case.
std::optional<BranchCounters> rehearse(Tester& tester, const TraceSet& traces, const Input& input);

}  // namespace seqct
