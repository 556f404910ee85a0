// The host's processor as the reference for what a program computes.
#pragma once

#include <optional>

#include "machine/machine.h"

namespace seqct {

struct FinalState {
  std::array<uint64_t, 16> general;
  Bytes memory;  // The writable regions, one after another.

  bool operator==(const FinalState&) const = default;
};

FinalState final_state(const Machine& machine);

struct NativeRun {
  const Program* program;
  Input input;
};

// Makes the runs in one child process, at the programs' own addresses. The programs must have the
// same regions and `int3` at their exits, and take inputs in memory and general registers only. A
// run that faults has no state.
std::vector<std::optional<FinalState>> run_natively(const std::vector<NativeRun>& runs);

}  // namespace seqct
