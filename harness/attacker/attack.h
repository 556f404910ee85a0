// Tests one call of a user's function as an attacker would, who chooses its public inputs and
// prepares the core.
#pragma once

#include "harness/attacker/check.h"
#include "harness/attacker/plan.h"

namespace seqct {

struct Attack {
  CheckBudget budget;
  Plan plan;
  std::vector<Range> objects;  // See Strays.
  bool software_only = false;
  // Whether the backend has a Follower and late instructions. If not, `aimed` stands in.
  bool prepares = true;
  std::vector<Pair> aimed;
  bool stops_at_a_leak = false;  // For the control, which runs on `baseline`.
  // Whether the core need run only the start of a long run on which the design has no wrong path.
  // See rehearsal.h.
  bool rehearses = false;
};

// Makes its own traces, unless it is given some.
CheckResult attack(Tester& tester, Program program, const Attack& request,
                   std::optional<TraceSet> traces);

}  // namespace seqct
