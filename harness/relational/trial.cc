#include "harness/relational/trial.h"

#include <utility>

namespace seqct {
namespace {

// A diagnosis costs two more runs, and one program's violations seldom have many causes.
constexpr uint64_t kDiagnosesPerProgram = 3;
constexpr uint64_t kPartnersPerSample = 16;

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
    base = run(partners.base(), start);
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
  const HardwareRun actual = run(partner.input, start);
  const bool differs = actual.trace.digest != base.trace.digest;
  const std::optional<Cause> stale = tester_.stale_trace_in(actual);
  const bool is_new = partner.input.bytes != partners.base().bytes;
  const bool sampled = partners_++ % kPartnersPerSample == 0;
  const bool as_expected = !differs && !stale && actual.outcome.ending.finished() &&
                           actual.outcome.instructions == base.outcome.instructions;
  if (as_expected && !partner.run && !sampled && !models_every_case_) {
    result_.counts.unmodelled_cases += role_ == Role::kSubject;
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

HardwareRun Trial::run(const Input& input, const StartState& start) {
  HardwareRun run = tester_.counted_run(input, start, design_, tally_, &coverage_);
  if (run.counters.mispredictions && role_ == Role::kSubject) {
    result_.counts.mispredicting_programs += !std::exchange(mispredicted_, true);
  }
  return run;
}

void Trial::report(Cause cause, const Pair& pair) {
  const auto [entry, is_new] = result_.findings.try_emplace(root_cause_of(cause));
  if (!is_new) return void(++entry->second.occurrences);
  entry->second = tester_.finding(std::move(cause), pair);
  entry->second.program_number = number_;
}

}  // namespace seqct
