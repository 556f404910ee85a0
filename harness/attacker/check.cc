#include "harness/attacker/check.h"

#include "contracts/inputs.h"
#include "harness/attacker/excerpt.h"
#include "harness/attacker/judge.h"

namespace seqct {
namespace {

// The periods share no factor with the number of start states, so that each meets all of those.
constexpr uint64_t kOwnValuesEvery = 5, kExtremesEvery = 23;

bool takes_own_values(uint64_t index) {
  return index % kOwnValuesEvery == 0 && index < kOwnValuesEvery * StartState::kStates;
}

std::optional<Address> first_missing(const Touches& touches, std::span<const Range> kept) {
  for (const std::vector<Range>& ranges : {touches.code(), touches.data()}) {
    for (Range range : ranges) {
      const auto after = std::ranges::upper_bound(kept, range.begin, {}, &Range::begin);
      if (after == kept.begin() || after[-1].end <= range.begin) return range.begin;
      if (after[-1].end < range.end) return after[-1].end;
    }
  }
  return std::nullopt;
}

}  // namespace

void vary_secrets(const Program& program, const Input& in_memory, uint64_t index, Input& input) {
  if (const uint64_t turn = index % kExtremesEvery; turn == 1 || turn == 2) {
    return fill_secrets(program, turn == 1 ? 0 : 0xff, input);
  }
  if (!takes_own_values(index)) return;
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, std::span<uint8_t> bytes) {
    if (slot.secrecy != Secrecy::kPublic) {
      std::copy_n(&in_memory.bytes[bytes.data() - input.bytes.data()], bytes.size(), bytes.begin());
    }
  });
}

void install_traces(Tester& tester, uint64_t seed, std::optional<TraceSet> given,
                    CheckResult& result) {
  Analysis analysis = tester.profile(seed);
  if (given) tester.use(*given);
  result.branches = std::move(analysis.branches);
  result.traces = std::move(given ? *given : analysis.traces);
}

CheckResult check(Tester& tester, Program program, const CheckBudget& budget,
                  std::optional<TraceSet> traces) {
  tester.load(std::move(program));
  Random random(budget.seed);
  CheckResult result{.tally = {.programs = 1}};
  Judge judge(tester, Judge::Mode::kPairs, result.tally);
  const Input original = input_in_memory(tester.machine());

  // A run without taint is the quickest way to learn that the program does not finish.
  const Input trial = random_input(tester.program(), random);
  const Outcome outcome = tester.model().run(trial).outcome;
  if (outcome.ending.kind == Ending::Kind::kTimeout) {
    judge.report(*tester.problem_with(outcome), {{trial, trial}});
  } else {
    install_traces(tester, random.next(), std::move(traces), result);
    const uint64_t start_seed = random.next();
    for (uint64_t index = 0; index < budget.pairs_for(outcome.instructions); ++index) {
      Pair pair{{random_input(tester.program(), random)}};
      if (takes_own_values(index)) pair.inputs[0].bytes = original.bytes;
      vary_secrets(tester.program(), original, index, pair.inputs[0]);
      tester.choose_attack(index, start_seed, pair);
      const Tester::Expectation expected = tester.boost(pair, random);
      if (!judge.judge(pair, expected)) break;
    }
  }
  result.findings = judge.finish();
  return result;
}

CheckResult replay(Tester& tester, const Finding& finding) {
  tester.load(finding.program);
  tester.use(finding.traces);
  const Cause& stored = finding.cause;
  // Taint named these, and no difference in the events.
  const bool by_taint = stored.origin && stored.timelines[0].empty();
  CheckResult result{.tally = {.programs = 1}};
  Judge judge(tester, by_taint ? Judge::Mode::kTaint : Judge::Mode::kPairs, result.tally);
  const Touches touches(tester.machine());
  if (judge.judge(finding.pair, tester.expect(finding.pair)) && by_taint &&
      stored.kind == Cause::Kind::kTaintOnly) {
    judge.suspect(judge.wrong_paths().follow(finding.pair.inputs[0], finding.pair.start),
                  finding.pair);
    result.tally.effective_cases = result.tally.cases;
  }
  result.findings = judge.finish();
  // One pair can show many instructions to be at fault. This one was asked for.
  const auto is_other = [&](const Finding& each) {
    return each.cause.pc != stored.pc || each.cause.kind != stored.kind;
  };
  if (!std::ranges::all_of(result.findings, is_other)) std::erase_if(result.findings, is_other);
  if (const auto missing = finding.program.kept.empty()
                               ? std::nullopt
                               : first_missing(touches, finding.program.kept)) {
    Cause cause = tester.cause_at(Cause::Kind::kUnsupported, stored.pc);
    char address[2 * sizeof(Address) + 1];
    std::snprintf(address, sizeof address, "%lx", *missing);
    cause.detail = "this replay needs memory at 0x" + std::string(address) +
                   ", which the finding did not keep: check the binary again";
    result.findings.push_back({.cause = cause, .pair = finding.pair});
  }
  return result;
}

}  // namespace seqct
