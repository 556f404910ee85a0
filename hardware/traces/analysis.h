// Profiles a program and decides, branch by branch, what the BTU may replay (§4.3).
#pragma once

#include <string_view>

#include "hardware/traces/format.h"
#include "machine/machine.h"

namespace seqct {

struct Procedure {
  std::string_view name;
  // Without it, this is Algorithm 2: a branch is traced when its profile runs agree.
  bool uses_taint;
  int most_runs;

  static const Procedure& named(std::string_view name);
};

struct BranchReport {
  enum class Status : uint8_t {
    kSingleTarget,
    kTraced,
    kSecretDependent,
    kInputDependent,
    kInconsistent,  // Its outcomes differ between runs, or between paths through one.
    kTooIrregular,
  };

  Address pc;
  Status status;
  uint64_t executions;    // In the profile run that executed it most,
  uint64_t vanilla_size;  // and the size of that run's vanilla trace.
};

struct Analysis {
  TraceSet traces;
  std::vector<BranchReport> branches;  // Crypto branches but direct jumps and calls, by pc.
  int runs = 0;
  uint64_t instructions = 0;  // Of the longest run.
  Ending ending;              // Of the first run that did not finish, if any.
  double recording_seconds = 0, compression_seconds = 0;
};

// Analyses the program that `machine` has loaded, on inputs of its own made from `seed`.
Analysis analyse(Machine& machine, const Procedure& procedure, uint64_t seed);

}  // namespace seqct
