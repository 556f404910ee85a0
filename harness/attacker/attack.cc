#include "harness/attacker/attack.h"

#include "contracts/inputs.h"
#include "harness/attacker/judge.h"
#include "harness/attacker/partners.h"
#include "harness/attacker/rehearsal.h"
#include "harness/attacker/scout.h"
#include "harness/attacker/solver.h"

namespace seqct {
namespace {

using Cached = StartState::Cached;
using Bias = StartState::Bias;

// Aiming may take this many runs, however long one is, and each start state that names one
// instruction gets its turn within this many instructions.
constexpr uint64_t kRunsToAim = 24, kLeastInstructions = 3'000'000;
constexpr uint64_t kRandomPreparations = 256, kCutOfTheControl = 8;
constexpr int kAimsAtOneLoad = 6, kDeepestAim = 2, kRetriesOfTheControl = 24;
constexpr size_t kSecretsToAimAt = 12, kInputsPerBranch = 6;

std::vector<Address> addresses_of(std::span<const Lever> levers) {
  std::vector<Address> addresses;
  for (const Lever& lever : levers) addresses.push_back(lever.pc);
  return addresses;
}

class Attacker {
 public:
  Attacker(Tester& tester, const Attack& request, CheckResult& result)
      : tester_(tester),
        program_(tester.program()),
        request_(request),
        plan_(request.plan),
        result_(result),
        random_(combine(request.budget.seed, plan_.calls.observed)),
        judge_(tester,
               request.software_only ? Judge::Mode::kSoftware
               : request.prepares    ? Judge::Mode::kTaint
                                     : Judge::Mode::kPairs,
               result.tally),
        wrong_paths_(judge_.wrong_paths()),
        scout_(tester.machine(), request.objects),
        budget_(std::max(request.budget.instructions, kLeastInstructions)),
        partners_(tester, budget_),
        rehearses_(request.rehearses && plan_.instructions > kLongRun) {}

  void run() {
    if ((plan_.is_sequel || test_pairs()) && request_.prepares && !request_.software_only)
      is_rehearsed_ ? test_start() : prepare();
    result_.findings = judge_.finish();
    // Once a call has completed, the program may end as it likes. Only a crash is held against it.
    std::erase_if(result_.findings, [&](const Finding& finding) {
      const Cause& cause = finding.cause;
      return plan_.calls.observed &&
             (cause.kind == Cause::Kind::kTimeout || cause.kind == Cause::Kind::kUnsupported ||
              cause.detail.starts_with(kExited));
    });
  }

 private:
  bool is_done() const {
    return request_.stops_at_a_leak && judge_.has_found(Cause::Kind::kViolation);
  }
  // Each stage has its own budget, so that aims which lead nowhere cannot starve a later one.
  void next_stage() { ++stage_, stage_start_ = wrong_paths_.spent(); }
  uint64_t spent() const { return wrong_paths_.spent() - stage_start_; }
  bool has_budget() const { return !is_done() && spent() < budget_ && !cuts_stage_short(); }
  bool may_aim() const { return spent() < 3 * budget_ / 2 + 2 * kRunsToAim * plan_.instructions; }

  // A suspect that no pair shows withholds the control's pass in any case. From then on, each of
  // its stages gets only a part of the budget.
  bool cuts_stage_short() const {
    return request_.stops_at_a_leak && retries_ && spent() > budget_ / kCutOfTheControl;
  }
  bool may_retry() { return !request_.stops_at_a_leak || retries_++ < kRetriesOfTheControl; }

  // The public part of `input`, with fresh secrets.
  Input refreshed(const Input& input) {
    Input fresh = own_input(program_, input, random_);
    fresh.public_seed = input.public_seed;
    fresh.public_draws = input.public_draws;
    fresh.injection = input.injection;
    return fresh;
  }

  bool is_valid(const Input& input) {
    const bool valid = scout_.follow(input).is_valid;
    result_.discarded += !valid;
    return valid;
  }

  // Returns whether the pair could be judged.
  bool test(Pair pair, bool boost = true) {
    Tester::Expectation expected = boost ? tester_.boost(pair, random_) : tester_.expect(pair);
    // The caller's own code, between calls, may have sent one of the two elsewhere.
    const auto was_observed = [](const ContractRun& run) {
      return run.trace.length || run.outcome.ending.finished();
    };
    if (plan_.calls.observed && !std::ranges::all_of(expected.runs, was_observed)) return true;
    const ContractRun& first = expected.runs[0];
    has_one_path_ = !first.exposed && first.secret_divisions.empty() && expected.equivalent();
    if (!judge(pair, expected)) return false;
    if (expected.equivalent() || request_.software_only || !partners_.narrow(pair, random_))
      return true;
    return judge(pair, tester_.expect(pair));
  }

  bool judge(const Pair& pair, const Tester::Expectation& expected) {
    // Runs with one contract trace take one path.
    const int paths = expected.equivalent() ? 1 : 2;
    for (int side = 0; side < paths && rehearses_ && expected.finished(); ++side) {
      const std::optional<BranchCounters> counters =
          expected.runs[side].secret_divisions.empty()
              ? rehearse(tester_, result_.traces, pair.inputs[side])
              : std::nullopt;
      is_rehearsed_ = rehearses_ = counters.has_value();
      if (!counters) break;
      result_.tally.crypto_branches += counters->crypto * 2 / paths;
      result_.tally.replayed_branches += counters->replayed * 2 / paths;
    }
    return judge_.judge(pair, expected, rehearses_);
  }

  // A rehearsal takes the core for sound. These pairs test that.
  void test_start() {
    if (plan_.calls.observed) return;
    Program start = program_;
    start.stop_after = kLongRun / request_.budget.fewest_pairs;
    tester_.load(std::move(start));
    const Tally whole = result_.tally;
    rehearses_ = false;
    for (uint64_t index = 0, seed = random_.next(); index < request_.budget.fewest_pairs; ++index) {
      Pair pair{{refreshed(plan_.inputs[0])}};
      tester_.choose_attack(index, seed, pair);
      test(pair);
    }
    // They may end before the first secret is marked, so they count only if they show something.
    if (!result_.tally.violating_cases) result_.tally = whole;
  }

  bool test_pairs() {
    if (plan_.is_steered) scout_.follow(plan_.inputs[0]);
    // Each path gets at least one pair, whatever the budget.
    const uint64_t paths = request_.prepares ? plan_.inputs.size() : 1;
    const uint64_t pairs = request_.budget.pairs_for(plan_.instructions) + paths - 1;
    const uint64_t start_seed = random_.next();
    for (uint64_t index = 0; index < pairs && !is_done(); ++index) {
      Pair pair{{random_input(program_, random_)}};
      if (index < paths || index % 2 || (plan_.is_steered && !is_valid(pair.inputs[0]))) {
        pair.inputs[0] =
            refreshed(index < paths ? plan_.inputs[index] : random_.pick(plan_.inputs));
      }
      vary_secrets(program_, in_memory_, index, pair.inputs[0]);
      tester_.choose_attack(index, start_seed, pair);
      if (!test(pair)) return false;
      // No input reaches a branch or an address, so any other would be rehearsed the same.
      if (is_rehearsed_ && has_one_path_ && index + 1 >= paths) break;
    }
    return std::ranges::all_of(request_.aimed, [&](Pair pair) {
      bool judged = true;
      for (uint64_t index = 0; index < StartState::kStates / 2 && judged; ++index) {
        pair.start = {.cached = StartState::numbered(index, start_seed).cached,
                      .bias = static_cast<Bias>(index % 3),
                      .seed = pair.start.seed,
                      .targets = pair.start.targets};
        judged = test(pair, false);
      }
      return judged;
    });
  }

  StartState state(Bias bias, std::vector<Address> late) {
    std::ranges::sort(late);
    // With everything cached a wrong path gets furthest, but one that fills nothing leaves no line
    // behind.
    const Cached cached = tester_.observer().sees_time || random_.percent(30) ? Cached::kEverything
                                                                              : Cached::kSecrets;
    return {.cached = cached, .bias = bias, .seed = random_.next(), .late = std::move(late)};
  }

  bool speculates(const std::vector<Address>& late) {
    const uint64_t inputs =
        std::clamp<uint64_t>(budget_ / (4 * plan_.instructions + 1), 1, plan_.inputs.size());
    for (const Input& input : std::span(plan_.inputs).first(inputs)) {
      for (Bias bias : {Bias::kNotTaken, Bias::kTaken}) {
        if (tester_.run(input, state(bias, late), tester_.design()).counters.squashes) return true;
      }
    }
    return inputs < plan_.inputs.size();
  }

  void prepare() {
    const std::vector<Address> branches = addresses_of(plan_.branches),
                               stores = addresses_of(plan_.stores);
    std::vector<Address> all = branches;
    all.insert(all.end(), stores.begin(), stores.end());
    // The last store to a word need not overlap the load, where an earlier one does.
    std::vector<Address> chained = all;
    for (const Lever& chain : plan_.store_chains)
      chained.insert(chained.end(), chain.others.begin(), chain.others.end());
    if (is_done() ||
        !(request_.stops_at_a_leak || speculates(all) || (chained != all && speculates(chained)))) {
      return;
    }

    for (size_t i = 0; i < plan_.inputs.size() && (!i || has_budget()); ++i) {
      for (Bias bias : {Bias::kNotTaken, Bias::kTaken})
        probe(plan_.inputs[i], state(bias, branches));
    }
    for (const TrainedTarget& target : plan_.targets) {
      for (size_t i = 0; i < plan_.inputs.size() && i < kSecretsToAimAt && has_budget(); ++i) {
        StartState start = state(Bias::kMixed, {target.pc});
        start.targets = {target};
        probe(plan_.inputs[i], start);
      }
    }
    for (const auto* levers : {&plan_.stores, &plan_.store_chains, &plan_.branches}) {
      next_stage();
      delay_each(*levers);
    }
    // The input that first reached a branch shows only one of its two wrong paths.
    next_stage();
    for (size_t i = 1; i < std::min(plan_.inputs.size(), kInputsPerBranch) && has_budget(); ++i)
      delay_each(plan_.branches, i);
    next_stage();
    for (uint64_t round = 0; round < kRandomPreparations && !all.empty() && has_budget(); ++round) {
      std::vector<Address> late = round % 4 ? std::vector{random_.pick(all)} : branches;
      if (round % 4 == 1) late.push_back(random_.pick(all));
      StartState start = state(Bias::kMixed, late);
      for (const TrainedTarget& target : plan_.targets) {
        if (random_.percent(50)) start.targets.push_back(target);
      }
      probe(random_.pick(aimed_.empty() || round % 3 ? plan_.inputs : aimed_), start);
    }
  }

  // What is late cannot itself show a secret in time, so each gets a turn alone. Where there are
  // too many for that, several that lie far apart are late at once.
  void delay_each(std::span<const Lever> levers, std::optional<size_t> other_input = {}) {
    const size_t groups =
        std::min<uint64_t>(levers.size(), budget_ / (16 * plan_.instructions + 1) + 1);
    for (size_t group = 0; group < groups && !is_done() && !cuts_stage_short(); ++group) {
      std::vector<Address> late;
      for (size_t i = group; i < levers.size(); i += groups) {
        late.push_back(levers[i].pc);
        late.insert(late.end(), levers[i].others.begin(), levers[i].others.end());
      }
      for (Bias bias : {Bias::kNotTaken, Bias::kTaken})
        probe(plan_.inputs[other_input.value_or(levers[group].input)], state(bias, late));
      // Taint cannot tell two executions of one store apart, so a chain gets a pair in any case.
      if (levers[group].others.empty() || is_done()) continue;
      const Input input = refreshed(plan_.inputs[levers[group].input]);
      test({{input, input}, state(Bias::kMixed, late)});
    }
  }

  // Runs one input with taint. Makes a pair for each secret that a wrong path shows, and aims each
  // load that the attacker steers.
  void probe(const Input& chosen, const StartState& start, int depth = 0) {
    if (is_done()) return;
    // On one input, what is skipped need be run only once.
    Input input = plan_.skipped.empty() ? refreshed(chosen) : chosen;
    const WrongPaths::Run run = wrong_paths_.follow(input, start, Secrecy::kPublic);
    if (!run.hardware.outcome.ending.finished()) return;
    input = with_draws(input, Secrecy::kPublic, tester_.machine());
    std::vector<std::vector<Field>> fields;
    for (const WrongPaths::Reach& reach : run.reaches) {
      fields.push_back(
          fields_behind(reach.labels, Secrecy::kPublic, wrong_paths_.taint(), tester_.machine()));
    }
    const Pair pair{{input, input}, start};
    const auto fresh = judge_.suspect(run, pair);
    for (const auto& [pc, source] : fresh) show(pc, source, pair);
    const auto is_open = [&](const auto& leak) {
      return !judge_.has_shown(leak.first.first, leak.first.second);
    };
    if (fresh.empty() && run.transmits &&
        (run.leaks.empty() || (std::ranges::any_of(run.leaks, is_open) && may_retry())))
      test(pair);
    for (size_t i = 0; i < run.reaches.size() && depth < kDeepestAim; ++i)
      aim(run.reaches[i], fields[i], input, start, depth);
  }

  void show(Address pc, Source source, Pair pair) {
    const auto is_open = [&] { return !is_done() && !judge_.has_shown(pc, source) && may_aim(); };
    if (is_open()) test(pair);
    if (is_open()) {
      // Only one secret in billions may take the other side of a branch.
      const WrongPaths::Run run = wrong_paths_.follow(pair.inputs[0], pair.start, Secrecy::kSecret);
      const auto leak = run.leaks.find({pc, source});
      if (leak != run.leaks.end() && leak->second.comparison) flip(leak->second, pair, is_open);
    }
    for (uint64_t index = 0; index < StartState::kStates / 3 && is_open(); ++index) {
      pair.start.cached = StartState::numbered(3 * index, 0).cached;
      pair.inputs[0] = refreshed(pair.inputs[0]);
      vary_secrets(program_, in_memory_, index + 1, pair.inputs[0]);
      test(pair);
    }
  }

  template <typename IsOpen>
  void flip(const WrongPaths::Leak& leak, Pair pair, IsOpen is_open) {
    Machine& machine = tester_.machine();
    pair.inputs[0].declassified = machine.declassified();
    const std::vector<Field> fields =
        fields_behind(leak.labels, Secrecy::kSecret, wrong_paths_.taint(), machine);
    Solver solver(program_, with_draws(pair.inputs[0], Secrecy::kSecret, machine), fields,
                  leak.bytes, [&](const Input& input) {
                    return may_aim() ? wrong_paths_.read(*leak.comparison, Gauge::kDistance, input,
                                                         pair.start)
                                     : std::nullopt;
                  });
    for (auto method : {&Solver::affine, &Solver::by_bits}) {
      for (uint64_t distance : {0, 1, -1}) {
        const std::optional<Input> partner =
            is_open() ? (solver.*method)({distance}) : std::nullopt;
        if (partner) test({{pair.inputs[0], *partner}, pair.start}, false);
      }
    }
  }

  void aim(const WrongPaths::Reach& reach, const std::vector<Field>& fields, const Input& input,
           const StartState& start, int depth) {
    // Attempts that happened on the load by chance do not use up those of its lever's own turn.
    const bool is_its_turn = start.is_late(reach.lever);
    int& aims = aims_[{reach.site.pc, reach.source, reach.lever, is_its_turn ? stage_ : 0}];
    if (aims >= kAimsAtOneLoad || is_done() || !may_aim()) return;
    ++aims;
    Input base = input;
    base.public_seed = base.public_seed.value_or(0);
    Solver solver(program_, base, fields, sizeof(Address), [&](const Input& probe) {
      return may_aim() ? wrong_paths_.read(reach.site, Gauge::kAddress, probe, start)
                       : std::nullopt;
    });
    if (!solver.start()) return;
    // The secrets themselves, and then their nearest copies: an index may be too narrow to go far.
    std::vector<Range> secrets = reach.secrets;
    std::ranges::sort(secrets, {}, [&](Range range) {
      return std::min(range.begin - *solver.start(), *solver.start() - range.begin);
    });
    for (const Slot& slot : program_.slots) {
      if (slot.secrecy == Secrecy::kSecret) secrets.insert(secrets.begin(), slot.range());
    }
    secrets.resize(std::min(secrets.size(), kSecretsToAimAt));
    for (auto method : {&Solver::affine, &Solver::by_bits}) {
      for (Range secret : secrets) {
        const std::optional<Input> aimed = (solver.*method)({secret.begin, secret.size()});
        if (!aimed || !is_valid(*aimed)) continue;
        const uint64_t violating = result_.tally.violating_cases;
        StartState held_open = start;
        held_open.late = {reach.lever};
        probe(*aimed, held_open, depth + 1);
        if (result_.tally.violating_cases == violating) probe(*aimed, start, depth + 1);
        aimed_.push_back(*aimed);
        if (result_.tally.violating_cases > violating) aims = kAimsAtOneLoad;
        return;
      }
    }
  }

  Tester& tester_;
  const Program& program_;
  const Attack& request_;
  const Plan& plan_;
  CheckResult& result_;
  Random random_;
  const Input in_memory_ = input_in_memory(tester_.machine());
  Judge judge_;
  WrongPaths& wrong_paths_;
  Scout scout_;
  const uint64_t budget_;
  Partners partners_;
  bool rehearses_;             // Until a rehearsal fails.
  bool is_rehearsed_ = false;  // From the first rehearsal until then.
  bool has_one_path_ = false;  // As far as the latest pair shows.
  int retries_ = 0;
  uint64_t stage_start_ = 0;
  int stage_ = 1;                                                  // The stage of `prepare`.
  std::map<std::tuple<Address, Source, Address, int>, int> aims_;  // By load, source, lever, stage.
  std::vector<Input> aimed_;
};

}  // namespace

CheckResult attack(Tester& tester, Program program, const Attack& request,
                   std::optional<TraceSet> traces) {
  program.calls = request.plan.calls;
  program.skipped = request.plan.skipped;
  program.stop_after = request.plan.stop_after;
  if (request.plan.is_steered) program.instruction_limit = request.plan.instruction_limit;
  tester.load(std::move(program));
  CheckResult result{.tally = {.programs = 1}};
  Attacker attacker(tester, request, result);
  const auto install = [&] {
    install_traces(tester, request.budget.seed, std::move(traces), result);
  };
  // The control needs traces only for its findings, which can be replayed on other designs.
  if (request.stops_at_a_leak) {
    tester.use({});
  } else if (!request.software_only) {
    install();
  }
  attacker.run();
  if (request.stops_at_a_leak && !result.findings.empty()) install();
  return result;
}

}  // namespace seqct
