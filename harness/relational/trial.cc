#include "harness/relational/trial.h"

#include <utility>

namespace seqct {
namespace {

// A diagnosis costs two more runs, and one program's violations seldom have many causes.
constexpr uint64_t kDiagnosesPerProgram = 3;
constexpr uint64_t kPartnersPerSample = 16;

// Whether runs with the same instructions, addresses and variable-time operands on the right path
// have the same contract trace.
bool follows_from_steps(const Contract& contract) {
  return !contract.observation.values && contract.execution.is_sequential();
}

}  // namespace

Trial::Trial(Tester& tester, Model& model, Role role, uint64_t number, bool models_every_case,
             BatchResult& result)
    : tester_(tester),
      model_(model),
      role_(role),
      number_(number),
      result_(result),
      design_(role == Role::kControl ? Design::named("baseline") : tester.design()),
      tally_(role == Role::kControl ? result.control : result.tally),
      coverage_(role == Role::kControl ? result.control_coverage : result.coverage),
      models_every_case_(models_every_case) {
  ++tally_.programs;
}

void Trial::judge(const Partners& partners, const StartState& start, uint64_t count,
                  const std::function<Partners::Partner()>& next) {
  tally_.cases += 1 + count;
  const Outcome& expected = partners.base_run().outcome;
  std::optional<Cause> problem = tester_.problem_with(expected);
  HardwareRun base;
  if (!problem) {
    base = run(partners.base(), start, true);
    problem = tester_.problem_with(expected, base.outcome);
  }
  if (problem) {
    tally_.unjudged_cases += 1 + count;
    return report(*problem, {{partners.base(), next().input}, start});
  }
  if (const auto stale = tester_.stale_trace_in(base)) {
    report(*stale, {{partners.base(), partners.base()}, start});
  }
  uint64_t effective = 0, violating = 0;
  while (count--) {
    const Judgement judgement = judge(partners, base, start, next());
    tally_.unjudged_cases += judgement == Judgement::kUnjudged;
    effective += judgement >= Judgement::kAlike;
    violating += judgement == Judgement::kViolation;
  }
  // The base counts as whatever any of its partners does.
  tally_.effective_cases += effective + (effective != 0);
  tally_.violating_cases += violating + (violating != 0);
}

Trial::Judgement Trial::judge(const Partners& partners, const HardwareRun& base,
                              const StartState& start, Partners::Partner partner) {
  std::optional<HardwareRun> repeated;
  if (partners_) repeated = tester_.counted_repeat(partner.input, tally_, &coverage_);
  result_.counts.repeated_cases += repeated && role_ == Role::kSubject;
  const HardwareRun actual = repeated ? std::move(*repeated) : run(partner.input, start, false);
  const bool differs = actual.trace.digest != base.trace.digest;
  const std::optional<Cause> stale = tester_.stale_trace_in(actual);
  const bool is_new = partner.input.bytes != partners.base().bytes;
  const bool confirmed = repeated && follows_from_steps(model_.contract());
  const bool sampled = partners_++ % kPartnersPerSample == 0 && !confirmed;
  const bool as_expected = !differs && !stale && actual.outcome.ending.finished() &&
                           actual.outcome.instructions == base.outcome.instructions;
  if (as_expected && !partner.run && !sampled && !models_every_case_) {
    result_.counts.unmodelled_cases += !confirmed && role_ == Role::kSubject;
    return is_new ? Judgement::kAlike : Judgement::kIneffective;
  }

  const auto pair = [&] { return Pair{{partners.base(), partner.input}, start}; };
  const ContractRun expected = partner.run ? std::move(*partner.run) : model_.run(partner.input);
  if (stale) report(*stale, pair());
  std::optional<Cause> problem = tester_.problem_with(expected.outcome);
  if (!problem) problem = tester_.problem_with(expected.outcome, actual.outcome);
  if (problem) return report(*problem, pair()), Judgement::kUnjudged;
  if (!partners.is_equivalent(expected)) {
    models_every_case_ = true;  // Taint cannot be trusted with this program.
    return Judgement::kIneffective;
  }
  if (!differs) return is_new ? Judgement::kAlike : Judgement::kIneffective;
  tally_.leaking_programs += !violations_;
  if (violations_++ < kDiagnosesPerProgram && role_ == Role::kSubject) {
    report(tester_.diagnose(pair()), pair());
  }
  return Judgement::kViolation;
}

HardwareRun Trial::run(const Input& input, const StartState& start, bool records) {
  HardwareRun run = tester_.counted_run(input, start, design_, tally_, &coverage_, records);
  if (run.counters.mispredictions && role_ == Role::kSubject) {
    result_.counts.mispredicting_programs += !std::exchange(mispredicted_, true);
  }
  return run;
}

void Trial::report(Cause cause, const Pair& pair) {
  const auto [entry, is_new] = result_.findings.try_emplace(root_cause_of(cause));
  Finding& kept = entry->second;
  const uint64_t occurrences = kept.occurrences + !is_new;
  if (is_new || tester_.program().cpu < kept.program.cpu) {
    kept = tester_.finding(std::move(cause), pair);
    kept.program_number = number_;
  }
  kept.occurrences = occurrences;
}

}  // namespace seqct
