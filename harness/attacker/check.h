// Tests one program whose secrets are known, on random pairs from the usual start states. This is
// how a gadget is run. attack.h does more, for a user's function.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

struct CheckBudget {
  uint64_t seed = 0;
  // As many pairs as `instructions` pays for, within these bounds.
  uint64_t instructions = 0;
  uint64_t fewest_pairs = 1;
  uint64_t most_pairs = 1;

  uint64_t pairs_for(uint64_t length) const {
    return std::clamp(instructions / (2 * length + 1), fewest_pairs, most_pairs);
  }
};

struct CheckResult {
  Tally tally;
  // One for each leaking instruction and source. They leave out the program and traces, which
  // they share.
  std::vector<Finding> findings;
  TraceSet traces;
  std::vector<BranchReport> branches;
  uint64_t discarded = 0;  // Public values that were not valid.
};

// Makes its own traces, unless it is given some.
CheckResult check(Tester& tester, Program program, const CheckBudget& budget,
                  std::optional<TraceSet> traces);

// Judges a stored pair again, with the traces that it was found with.
CheckResult replay(Tester& tester, const Finding& finding);

// Profiles the loaded program, and gives the backend those traces or the `given` ones.
void install_traces(Tester& tester, uint64_t seed, std::optional<TraceSet> given,
                    CheckResult& result);

// Now and then gives a program's `index`th pair its own secrets, or the extreme ones, which reach
// cases that random ones do not.
void vary_secrets(const Program& program, const Input& in_memory, uint64_t index, Input& input);

}  // namespace seqct
