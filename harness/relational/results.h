// What testing produces: counts, and findings that can be stored and replayed.
#pragma once

#include <map>

#include "hardware/backend/backend.h"

namespace seqct {

// Two inputs, and the state that both start from.
struct Pair {
  std::array<Input, 2> inputs;
  StartState start;
};

// Where a pair's two runs part, and why; or what kept a case from being judged.
struct Cause {
  enum class Kind : uint8_t {
    kViolation,
    kNotConstantTime,
    // The rest leave the verdict open.
    kTaintOnly,
    kStaleTrace,    // The BTU steered wrongly, whether or not this pair then leaked.
    kDisagreement,  // The model and the backend computed different results.
    kUnsupported,
    kFault,
    kTimeout,
    kCrash,
  };

  Kind kind;
  Source source = Source::kSequential;
  Address pc = 0;      // The leaking instruction.
  Address origin = 0;  // Where the wrong path began.
  bool pc_in_crypto = true;
  bool origin_in_crypto = true;
  std::string transmitter;  // What differs first: "load", "branch", "fetch" and so on.
  std::string instruction, origin_instruction;
  std::string detail;
  // For a leak through timing: the first instruction of the right path that the wrong path
  // delayed, and the name of the Resource through which it did.
  Address delayed = 0;
  std::string delayed_instruction, resource;
  // With a fault planted: the pair does not leak without it.
  bool caused_by_fault = false;
  // Each run's events around the first difference, which is at `parted_at`.
  std::array<std::vector<Event>, 2> timelines;
  size_t parted_at = 0;
  std::vector<Address> callers;  // The calls that led to `pc`, the latest first.
};

struct Finding {
  Cause cause;
  Program program;
  TraceSet traces;
  Pair pair;
  uint64_t profile_seed = 0;
  uint64_t program_number = 0;
  uint64_t occurrences = 1;
};

struct Tally {
  uint64_t programs = 0;
  uint64_t leaking_programs = 0;
  uint64_t cases = 0;
  uint64_t simulated_cases = 0;  // Those that ran on the backend as well as on the model.
  uint64_t effective_cases = 0;
  uint64_t violating_cases = 0;
  uint64_t unjudged_cases = 0;
  uint64_t instructions = 0;
  uint64_t cycles = 0;
  uint64_t crypto_branches = 0;
  uint64_t replayed_branches = 0;
  uint64_t wrongly_replayed_branches = 0;
  uint64_t btu_evictions = 0;
};

// By a key that names the root cause. Each holds the first occurrence of those that need the oldest
// processor, whose name sorts first.
using Findings = std::map<std::string, Finding>;

}  // namespace seqct
