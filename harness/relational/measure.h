// Single runs of a program, for their results, their cost or what an attacker sees of them.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

// The half of a measurement that is the same for every design.
struct Prepared {
  TraceSet traces;
  std::vector<Outcome> outcomes;  // Of the model, for each input.
};

struct Runs {
  std::vector<Bytes> inputs;  // One run for each. An empty one is what the slots already hold.
  std::vector<Range> outputs;
  StartState start{StartState::Cached::kEverything};
  Injection injection;
  uint64_t seed = 0;  // Of the profile inputs.
  // The model cannot vouch for a program that reads the clock, or for where a sample stops.
  bool unverifiable = false;
  std::optional<Prepared> prepared;  // For this program and these inputs.
};

struct Measurement {
  uint64_t instructions = 0;
  Counters counters;
  std::vector<Bytes> outputs;
  std::optional<Cause> problem;
  double cpu_seconds = 0;  // Of the embedded core's run. gem5's time is another process's.
};

Prepared prepare(Tester& tester, Program program, const Runs& runs);

// Runs `program` on the backend.
std::vector<Measurement> measure(Tester& tester, Program program, const Runs& runs);

// A contract trace, as arrays: one byte of Observation::Kind, and two 64-bit words, for each entry.
struct Observed {
  Bytes kinds, pcs, values;
  std::optional<Cause> problem;
};

// The CPU seconds that the model takes to load `program` and trace this many random inputs.
double time_model(Tester& tester, Program program, size_t count);

// Runs `program` on the model.
std::vector<Observed> observe(Tester& tester, Program program, const std::vector<Bytes>& inputs);

}  // namespace seqct
