// Delay-on-miss (Sakalis et al., ISCA 2019): a speculative load may hit in the L1, and otherwise
// waits. It hides the cache fill and nothing else, so the full observer still sees every leak.
#pragma once

#include "hardware/defence/issue_rules.h"

namespace seqct {

class DelayOnMiss : public IssueRules {
  Cycle earliest_miss(Cycle safe) override { return safe; }
};

}  // namespace seqct
