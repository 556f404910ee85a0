// Tests generated programs. Program number n of a seed is the same whoever runs it, and when.
#pragma once

#include "harness/generator/generator.h"
#include "harness/relational/tester.h"

namespace seqct {

inline constexpr uint64_t kCasesPerProgram = 64;

struct Batch {
  uint64_t seed = 0;
  uint64_t first_program = 0;
  uint64_t cases = 0;
  Features features;
};

struct BatchResult {
  Tally tally;
  Tally control;  // The share of the programs that also ran on `baseline`.
  Findings findings;
};

BatchResult fuzz(Tester& tester, const Batch& batch);

// Tests one program on `cases` inputs made from `seed`, and adds to `result`.
void fuzz_program(Tester& tester, Program program, uint64_t number, uint64_t seed, uint64_t cases,
                  BatchResult& result);

Program numbered_program(uint64_t seed, uint64_t number, const Features& features);

// Names the root cause of a finding in a generated program. Addresses play no part.
std::string root_cause_of(const Cause& cause);

}  // namespace seqct
