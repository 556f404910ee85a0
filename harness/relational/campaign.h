// Tests generated programs. Program number n of a seed is the same whoever runs it, and when.
#pragma once

#include "harness/generator/generator.h"
#include "harness/relational/tester.h"
#include "machine/cpu_timer.h"

namespace seqct {

inline constexpr uint64_t kCasesPerProgram = 64;

struct Batch {
  uint64_t seed = 0;
  uint64_t first_program = 0;
  uint64_t cases = 0;
  Features features;
  // If there are any, these take the place of generated programs, each in its turn.
  std::vector<Bytes> revizor_code;
};

struct BatchResult {
  Tally tally;
  Tally control;  // The share of the programs that also ran on `baseline`.
  Findings findings;
  double cpu_seconds = 0;
  Coverage coverage;  // Of the design under test.
};

BatchResult fuzz(Tester& tester, const Batch& batch);

// Tests one program on `cases` inputs made from `seed`, and adds to `result`.
void fuzz_program(Tester& tester, Program program, uint64_t number, uint64_t seed, uint64_t cases,
                  BatchResult& result);

// Tests each of the inputs against the first one with the same contract trace.
BatchResult test_inputs(Tester& tester, const Bytes& revizor_code, const std::vector<Bytes>& inputs,
                        uint64_t seed);

Program numbered_program(uint64_t seed, uint64_t number, const Features& features);

// Names the root cause of a finding in a generated program. Addresses play no part.
std::string root_cause_of(const Cause& cause);

}  // namespace seqct
