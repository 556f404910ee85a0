#include "harness/attacker/check.h"

#include <set>
#include <utility>

#include "contracts/inputs.h"

namespace seqct {
namespace {

using enum Cause::Kind;

constexpr int kMostDiagnoses = 24;

class Judge {
 public:
  explicit Judge(Tester& tester) : tester_(tester) { result_.tally.programs = 1; }

  // Returns whether the pair could be judged.
  bool judge(const Pair& pair, const Tester::Expectation& expected) {
    result_.tally.cases += 2;
    const auto& [a, b] = expected.runs;
    note_suspects(a.secret_sites, pair);
    note_suspects(b.secret_sites, pair);
    if (tester_.observer().sees_time) note_suspects(a.secret_divisions, pair);
    if (!expected.equivalent()) report_differences(pair, expected);
    if (!expected.finished()) {
      result_.tally.unjudged_cases += 2;
      report(*tester_.problem_with((a.outcome.ending.finished() ? b : a).outcome), pair);
      return false;
    }
    if (!expected.equivalent()) return true;
    const Tester::Comparison comparison =
        tester_.compare(pair, expected, tester_.design(), result_.tally);
    if (comparison.problem) report(*comparison.problem, pair);
    if (comparison.stale_trace) report(*comparison.stale_trace, pair);
    if (comparison.differs && diagnoses_++ < kMostDiagnoses) {
      report(tester_.diagnose(pair), pair);
    }
    return !comparison.problem;
  }

  void report(const Cause& cause, const Pair& pair) {
    if (!reported_.emplace(cause.pc, cause.kind, cause.source).second) return;
    result_.findings.push_back({.cause = cause, .pair = pair});
  }

  CheckResult finish() {
    for (const auto& [pc, suspect] : suspects_) {
      // The contract does not see this branch, and the pairs have tried both of its sides.
      const auto has_both = [](const auto& version) { return version.second == 3; };
      if (directions_.contains(pc) && std::ranges::all_of(directions_[pc], has_both)) continue;
      const auto shown = [&](const Finding& finding) {
        return finding.cause.pc == pc &&
               (finding.cause.kind == kNotConstantTime || finding.cause.source == Source::kLatency);
      };
      if (std::ranges::none_of(result_.findings, shown)) report(suspect.cause, suspect.pair);
    }
    result_.tally.leaking_programs = result_.tally.violating_cases > 0;
    return std::move(result_);
  }

 private:
  Cause cause_at(Cause::Kind kind, Address pc, const SecretSite& site) const {
    return tester_.cause_at(kind, pc, std::string(name_of(site.kind)));
  }

  void note_suspects(const std::map<Address, SecretSite>& sites, const Pair& pair) {
    for (const auto& [pc, site] : sites) {
      for (const auto& [version, sides] : site.directions) directions_[pc][version] |= sides;
      if (suspects_.contains(pc)) continue;
      Finding& suspect = suspects_[pc] = {.cause = cause_at(kTaintOnly, pc, site), .pair = pair};
      suspect.cause.detail = "a secret reaches it, but no pair of inputs showed a difference";
    }
  }

  // Taint names every instruction at fault. The first difference needs no taint.
  void report_differences(const Pair& pair, const Tester::Expectation& expected) {
    if (!std::exchange(located_, true)) report(tester_.locate(pair), pair);
    const auto& others = expected.runs[1].secret_sites;
    for (const auto& [pc, site] : expected.runs[0].secret_sites) {
      const auto other = others.find(pc);
      if (other != others.end() && other->second.digest != site.digest) {
        report(cause_at(kNotConstantTime, pc, site), pair);
      }
    }
  }

  Tester& tester_;
  CheckResult result_;
  std::set<std::tuple<Address, Cause::Kind, Source>> reported_;
  std::map<Address, Finding> suspects_;
  std::map<Address, std::map<uint64_t, uint8_t>> directions_;
  bool located_ = false;
  int diagnoses_ = 0;
};

}  // namespace

CheckResult check(Tester& tester, Program program, const CheckBudget& budget,
                  std::optional<TraceSet> traces) {
  tester.load(std::move(program));
  Random random(budget.seed);
  Judge judge(tester);
  const Input original = input_in_memory(tester.machine());

  // A run without taint is the quickest way to learn that the program does not finish.
  const Input trial = random_input(tester.program(), random);
  const Outcome outcome = tester.model().run(trial).outcome;
  if (outcome.ending.kind == Ending::Kind::kTimeout) {
    judge.report(*tester.problem_with(outcome), {{trial, trial}});
    return judge.finish();
  }
  const auto is_hidden = [](const Slot& slot) { return slot.secrecy != Secrecy::kPublic; };
  if (outcome.ending.finished() && !tester.machine().marked_secret() &&
      std::ranges::none_of(tester.program().slots, is_hidden)) {
    throw std::invalid_argument("nothing is secret: the entry function never reached SEQCT_SECRET");
  }
  const Analysis analysis = tester.profile(random.next());
  if (traces) tester.use(*traces);
  const uint64_t pairs = std::clamp(budget.instructions / (2 * outcome.instructions + 1),
                                    budget.fewest_pairs, budget.most_pairs);
  const uint64_t start_seed = random.next();
  for (uint64_t index = 0; index < pairs; ++index) {
    Pair pair{{random_input(tester.program(), random)}};
    // The program's own values, and the extreme secrets, reach cases that random ones do not.
    if (index % 5 == 0 && index < 120) pair.inputs[0].bytes = original.bytes;
    if (index % 23 == 1 || index % 23 == 2) {
      fill_secrets(tester.program(), index % 23 == 1 ? 0 : 0xff, pair.inputs[0]);
    }
    tester.choose_attack(index, start_seed, pair);
    const Tester::Expectation expected = tester.boost(pair, random);
    if (!judge.judge(pair, expected)) break;
  }
  CheckResult result = judge.finish();
  result.branches = analysis.branches;
  result.traces = traces.value_or(analysis.traces);
  return result;
}

CheckResult replay(Tester& tester, const Finding& finding) {
  tester.load(finding.program);
  tester.use(finding.traces);
  Judge judge(tester);
  judge.judge(finding.pair, tester.expect(finding.pair));
  return judge.finish();
}

}  // namespace seqct
