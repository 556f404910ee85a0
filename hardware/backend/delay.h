// Compares the pipelines of a pair's two runs, to say which instruction that commits was the first
// to be delayed, what it waited for, and which wrong path was to blame.
#pragma once

#include <array>
#include <optional>

#include "hardware/backend/passage.h"

namespace seqct {

struct Delay {
  Address pc;
  Resource resource;
  // The first instruction on a wrong path whose passage differed, if one did before that.
  std::optional<Passage> cause;
};

// Both logs must start in the same cycle, before the runs part.
std::optional<Delay> first_delay(const std::array<std::vector<Passage>, 2>& runs);

}  // namespace seqct
