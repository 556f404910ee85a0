// The hooks for a design that holds instructions back instead of steering fetch. Only the embedded
// core has them. `safe` is the cycle from which no older prediction is unresolved.
#pragma once

#include "machine/program.h"
#include "machine/step.h"

namespace seqct {

class IssueRules {
 public:
  virtual ~IssueRules() = default;

  virtual void reset(const Program& /*program*/) {}
  // Called for each instruction on any path, in order. Returns the earliest cycle it may issue.
  virtual Cycle earliest_issue(const Step& /*step*/, Cycle /*safe*/) { return 0; }
  // The earliest cycle at which a load that misses in the L1 may go on.
  virtual Cycle earliest_miss(Cycle /*safe*/) { return 0; }
  virtual void mark(Range /*range*/, bool /*secret*/) {}

  // A wrong path begins, and ends.
  virtual void checkpoint() {}
  virtual void rollback() {}
};

}  // namespace seqct
