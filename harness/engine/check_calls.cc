// The calls that start and check a binary.
#include "harness/attacker/attack.h"
#include "harness/attacker/excerpt.h"
#include "harness/attacker/footprint.h"
#include "harness/attacker/survey.h"
#include "harness/engine/api.h"
#include "harness/relational/messages.h"
#include "harness/startup/crypto_code.h"
#include "harness/startup/generators.h"
#include "harness/startup/stale_values.h"
#include "harness/startup/startup.h"

namespace seqct {

SEQCT_ENUM(BranchReport::Status, {{BranchReport::Status::kSingleTarget, "single-target"},
                                  {BranchReport::Status::kTraced, "traced"},
                                  {BranchReport::Status::kSecretDependent, "secret-dependent"},
                                  {BranchReport::Status::kInputDependent, "input-dependent"},
                                  {BranchReport::Status::kInconsistent, "inconsistent"},
                                  {BranchReport::Status::kTooIrregular, "too-irregular"}})

SEQCT_FIELDS(BranchReport, pc, status, executions, vanilla_size)
SEQCT_FIELDS(Analysis, traces, branches, runs, instructions, ending, recording_seconds,
             compression_seconds)
SEQCT_FIELDS(CheckBudget, seed, instructions, fewest_pairs, most_pairs)
SEQCT_FIELDS(CheckResult, tally, findings, traces, branches, discarded)
SEQCT_FIELDS(Touched, pc, range, is_code)
SEQCT_FIELDS(Footprint, touched, problem)
SEQCT_FIELDS(Boot, process, executable, readable, secrets, walks_its_stack)
SEQCT_FIELDS(Derived, memory, registers)
SEQCT_FIELDS(Use, pc, address)
SEQCT_RESULT(Library, path, base)
SEQCT_RESULT(Started, ending, program, libraries, read_early, derived, random, drawn, targets,
             output, refused_files)
SEQCT_RESULT(Seeded, generators, data)
SEQCT_FIELDS(Terrain, seed, objects, targets, software_only)
SEQCT_FIELDS(Lever, pc, input, others)
SEQCT_FIELDS(Plan, calls, skipped, stop_after, is_sequel, instructions, instruction_limit, inputs,
             is_steered, branches, stores, store_chains, targets)
SEQCT_RESULT(Side, pc, taken, instruction)
SEQCT_RESULT(SecretUse, range, unread, read_back, bystander)
SEQCT_RESULT(Survey, plans, abridged, endless, lacks, calls, more_calls, unreached, discarded,
             secrets, draws_secrets, runs_crypto, code_digest)
SEQCT_FIELDS(Attack, budget, plan, objects, software_only, prepares, aimed, stops_at_a_leak,
             rehearses)

namespace {

Analysis analyse_program(Tester& tester, Program program, uint64_t seed) {
  tester.load(std::move(program));
  Analysis analysis = tester.profile(seed);
  // Where the entry function returns to is up to its caller, so that return has no trace.
  std::erase_if(analysis.traces.hints, [&](const Hint& hint) {
    return std::ranges::count(hint.trace.far_targets, tester.program().exit);
  });
  return analysis;
}

template <typename T>
T opened(Stored<T> stored) {
  return std::move(stored.value);
}

}  // namespace

void add_check_calls(Api& api) {
  api.add("merged", merged);
  api.add("processors", processors);
  api.add("length_of", length_of);
  api.add("advance", seqct::advance);
  api.add("start_up", start_up);
  api.add("find_generators", find_generators);
  api.add("use_of", use_of);
  api.add("find_crypto", find_crypto);
  api.add("analyse", analyse_program);
  api.add("footprint", footprint);
  api.add("check", check);
  api.add("survey", survey);
  api.add("attack", attack);
  api.add("excerpts", excerpts);
  api.add("replay", replay);
  api.add("stored_finding", opened<Finding>);
  api.add("stored_traces", opened<TraceSet>);
  api.add("stored_ranges", opened<std::vector<Range>>);
}

}  // namespace seqct
