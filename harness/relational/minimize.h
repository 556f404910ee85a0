// Shrinks a finding while it keeps its cause.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

// Removes instructions, if the program is a generated one, and then makes the two inputs as plain
// and as alike as it can. Returns nothing if the finding does not reproduce.
std::optional<Finding> minimize(Tester& tester, const Finding& finding);

}  // namespace seqct
