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
  // For a backend that computes values itself, whose results only the model can vouch for.
  bool models_every_case = true;
  bool keeps_programs = false;
};

// What a campaign counts of the design under test, beside its Tally.
struct CampaignCounts {
  uint64_t mispredicting_programs = 0;
  uint64_t small_core_programs = 0;
  // See Trial. Partners of which only taint says that they are equivalent, and those not timed.
  uint64_t unmodelled_cases = 0;
  uint64_t repeated_cases = 0;
  uint64_t skipped_programs = 0;  // That Revizor could not generate.
};

// For each class of instruction, how often it ran on each kind of wrong path.
using ClassCounts = std::map<std::string, std::map<std::string, uint64_t>>;

struct BatchResult {
  Tally tally;
  // The share of the programs that also ran on `baseline`. None, if the campaign is its own
  // control.
  Tally control;
  CampaignCounts counts;
  Findings findings;
  double cpu_seconds = 0;
  Coverage coverage, control_coverage;
  Classes generated = 0;
  std::vector<Program> programs;  // If the batch keeps them.

  // `finish` fills these in from the above.
  ClassCounts classes, control_classes;
  std::map<std::string, bool> generated_classes;

  void finish(double seconds);
};

BatchResult fuzz(Tester& tester, const Batch& batch);

// Tests one program of `batch` on `cases` inputs made from `seed`, and adds to `result`.
void fuzz_program(Tester& tester, const Batch& batch, Program program, uint64_t number,
                  uint64_t seed, uint64_t cases, BatchResult& result);

// Tests each of the inputs against the first one with the same contract trace.
BatchResult test_inputs(Tester& tester, const Bytes& revizor_code, const std::vector<Bytes>& inputs,
                        uint64_t seed);

// The batch's features, and those that the contract decides.
Features features_of(Tester& tester, const Batch& batch);
Program numbered_program(uint64_t seed, uint64_t number, const Features& features);

// Names the root cause of a finding in a generated program. Addresses play no part.
std::string root_cause_of(const Cause& cause);

}  // namespace seqct
