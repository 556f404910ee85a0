#include "harness/attacker/judge.h"

#include <utility>

namespace seqct {
namespace {

using enum Cause::Kind;

// Past this many, a pair is explained only while some suspect is still open. Its cases count as
// violating in any case.
constexpr int kExplanations = 24;
constexpr uint8_t kBothSides = 3;

}  // namespace

Cause Judge::cause_at(Cause::Kind kind, Address pc, const SecretSite& site) const {
  const Instruction* instruction = tester_.machine().instruction_at(pc);
  const bool is_operand = site.kind == Observation::Kind::kOperand && instruction;
  Cause cause = tester_.cause_at(
      kind, pc, std::string(is_operand ? unit_name_of(*instruction) : name_of(site.kind)));
  cause.callers = site.callers;
  if (kind == kViolation) cause.source = Source::kLatency;
  return cause;
}

Cause Judge::cause_at(Cause::Kind kind, Address pc, const WrongPaths::Leak& leak) const {
  Cause cause = tester_.cause_at(kind, pc, leak.transmitter);
  cause.source = leak.speculation.source;
  cause.origin = leak.speculation.origin;
  cause.origin_in_crypto = covers(tester_.program().crypto, cause.origin);
  cause.origin_instruction = tester_.machine().disassemble_at(cause.origin);
  cause.callers = leak.callers;
  return cause;
}

void Judge::report(const Cause& cause, const Pair& pair) {
  if (reported_.emplace(cause.pc, cause.kind, cause.source).second) {
    findings_.push_back({.cause = cause, .pair = pair});
  }
}

bool Judge::has_found(Cause::Kind kind) const {
  return std::ranges::any_of(findings_,
                             [&](const Finding& each) { return each.cause.kind == kind; });
}

void Judge::note_suspects(const Sites& sites, Source source, const Pair& pair) {
  for (const auto& [pc, site] : sites) {
    for (const auto& [version, sides] : site.directions) directions_[pc][version] |= sides;
    if (suspects_.contains({pc, source})) continue;
    Finding& suspect =
        suspects_[{pc, source}] = {.cause = cause_at(kTaintOnly, pc, site), .pair = pair};
    suspect.cause.source = source;
    suspect.cause.detail = "a secret reaches it, but no pair of inputs showed a difference";
  }
}

std::vector<std::pair<Address, Source>> Judge::suspect(const WrongPaths::Run& run,
                                                       const Pair& pair) {
  std::vector<std::pair<Address, Source>> fresh;
  for (const auto& [key, leak] : run.leaks) {
    // One that shows a secret on the right path is reported for that.
    if (suspects_.contains(key) || suspects_.contains({key.first, Source::kSequential}) ||
        suspects_.contains({key.first, Source::kLatency})) {
      continue;
    }
    Finding& suspect =
        suspects_[key] = {.cause = cause_at(kTaintOnly, key.first, leak), .pair = pair};
    suspect.cause.detail =
        "a secret reaches it on a wrong path, but no pair of inputs showed a difference";
    fresh.push_back(key);
  }
  return fresh;
}

void Judge::report_differences(const Sites& first, const Sites& second, Cause::Kind kind,
                               const Pair& pair) {
  for (const auto& [pc, site] : first) {
    const auto other = second.find(pc);
    if (other != second.end() && other->second.digest != site.digest)
      report(cause_at(kind, pc, site), pair);
  }
}

void Judge::explain(const Pair& pair) {
  const auto is_open = [&](const auto& each) {
    return each.second.cause.origin && !has_shown(each.first.first, each.first.second);
  };
  const bool in_budget = explanations_++ < kExplanations;
  std::optional<Cause> first = in_budget ? std::optional(tester_.diagnose(pair)) : std::nullopt;
  std::vector<Cause> others;
  if (mode_ == Mode::kTaint && (in_budget || std::ranges::any_of(suspects_, is_open))) {
    const WrongPaths::Run a = wrong_paths_.follow(pair.inputs[0], pair.start);
    const WrongPaths::Run b = wrong_paths_.follow(pair.inputs[1], pair.start);
    suspect(a, pair);
    for (const auto& [key, leak] : a.leaks) {
      if (first && key.first == first->pc) first->callers = leak.callers;
      const auto other = b.leaks.find(key);
      if (other != b.leaks.end() && other->second.digest != leak.digest &&
          suspects_.contains(key)) {
        others.push_back(cause_at(kViolation, key.first, leak));
      }
    }
  }
  // A variable-time instruction of the right path is one site, whichever path ran it first.
  if (first && !suspects_.contains({first->pc, Source::kLatency}))
    report(*first, pair);
  else if (first && first->source == Source::kLatency)
    report(*first, pair);
  for (const Cause& cause : others) report(cause, pair);
}

bool Judge::judge(const Pair& pair, const Tester::Expectation& expected, bool rehearsed) {
  const auto& [a, b] = expected.runs;
  const bool times_operands = mode_ == Mode::kSoftware || tester_.observer().sees_time;
  tally_.cases += 2;
  for (const ContractRun& run : expected.runs) {
    note_suspects(run.secret_sites, Source::kSequential, pair);
    if (times_operands) note_suspects(run.secret_divisions, Source::kLatency, pair);
  }
  if (!expected.equivalent()) {
    // Taint names every instruction at fault. The first difference needs no taint.
    report_differences(a.secret_sites, b.secret_sites, kNotConstantTime, pair);
    if (!std::exchange(located_, true)) report(tester_.locate(pair), pair);
  }
  bool judged = expected.finished();
  if (!judged) {
    tally_.unjudged_cases += 2;
    report(*tester_.problem_with((a.outcome.ending.finished() ? b : a).outcome), pair);
  } else if (expected.equivalent() && (rehearsed || mode_ == Mode::kSoftware)) {
    tally_.effective_cases += 2, tally_.simulated_cases += 2;
    tally_.instructions += a.outcome.instructions + b.outcome.instructions;
  } else if (expected.equivalent()) {
    const Tester::Comparison comparison = tester_.compare(pair, expected, tester_.design(), tally_);
    if (comparison.problem) report(*comparison.problem, pair);
    if (comparison.stale_trace) report(*comparison.stale_trace, pair);
    if (comparison.differs) explain(pair);
    judged = !comparison.problem;
  }
  // Other operands take other times on some unit, whatever these took on ours.
  if (times_operands) {
    report_differences(a.secret_divisions, b.secret_divisions,
                       mode_ == Mode::kSoftware ? kNotConstantTime : kViolation, pair);
  }
  return judged;
}

std::vector<Finding> Judge::finish() {
  for (const auto& [key, suspect] : suspects_) {
    const auto [pc, source] = key;
    // The contract does not see this branch, and the pairs have tried both of its sides.
    const auto has_both = [](const auto& version) { return version.second == kBothSides; };
    if (directions_.contains(pc) && std::ranges::all_of(directions_[pc], has_both)) continue;
    if (has_shown(pc, source) || reported_.contains({pc, kNotConstantTime, Source::kSequential}))
      continue;
    report(suspect.cause, suspect.pair);
  }
  for (Finding& finding : findings_) {
    const auto suspect = suspects_.find({finding.cause.pc, finding.cause.source});
    if (suspect != suspects_.end() && finding.cause.callers.empty())
      finding.cause.callers = suspect->second.cause.callers;
  }
  tally_.leaking_programs = tally_.violating_cases > 0;
  return std::move(findings_);
}

}  // namespace seqct
