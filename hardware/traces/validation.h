// What the BTU takes for granted about hints and traces. Those from a file may lack it.
#pragma once

#include "hardware/traces/format.h"

namespace seqct {

// Throws std::invalid_argument.
inline void validate(const TraceSet& traces) {
  const auto is_valid = [](const Hint& hint) {
    if (hint.mark == Hint::Mark::kTraced) return hint.trace.is_well_formed();
    return hint.mark < Hint::Mark::kTraced && hint.offset >= kLowestOffset &&
           hint.offset <= kHighestOffset;
  };
  const bool sorted = std::ranges::adjacent_find(traces.hints, std::greater_equal{}, &Hint::pc) ==
                      traces.hints.end();
  if (!sorted || !std::ranges::all_of(traces.hints, is_valid)) {
    throw std::invalid_argument("the traces are damaged");
  }
}

}  // namespace seqct
