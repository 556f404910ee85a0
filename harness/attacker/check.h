// Tests one program whose secrets are known: is it constant time, and does the design keep it so?
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

struct CheckBudget {
  uint64_t seed = 0;
  // As many pairs as `instructions` pays for, within these bounds.
  uint64_t instructions = 0;
  uint64_t fewest_pairs = 1;
  uint64_t most_pairs = 1;
};

struct CheckResult {
  Tally tally;
  // One for each leaking instruction and source. They leave out the program and traces, which
  // they share.
  std::vector<Finding> findings;
  TraceSet traces;
  std::vector<BranchReport> branches;
};

// Makes its own traces, unless it is given some.
CheckResult check(Tester& tester, Program program, const CheckBudget& budget,
                  std::optional<TraceSet> traces);

// Judges a stored pair again, with the traces that it was found with.
CheckResult replay(Tester& tester, const Finding& finding);

}  // namespace seqct
