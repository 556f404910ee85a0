#include "harness/attacker/survey.h"

#include <tsl/robin_map.h>

#include <set>
#include <utility>

#include "contracts/inputs.h"
#include "harness/attacker/census.h"
#include "harness/attacker/repeats.h"
#include "machine/linux.h"

namespace seqct {
namespace {

// The search gets so many runs' worth of instructions, within these bounds.
constexpr uint64_t kSearchRuns = 100, kLeastSearch = 4'000'000, kMostSearch = 100'000'000;
// The attacker's values may make a run this many times longer, and this much.
constexpr uint64_t kLongerRuns = 16, kLeastLimit = 1'000'000;
// Instructions from a store to a load that may bypass it.
constexpr uint64_t kBypassReach = 256;
constexpr size_t kLongestChain = 8, kMostChains = 4096;
constexpr int kLatelyBits = 14;
// Skipping so many instructions costs as much as simulating one.
constexpr uint64_t kSkipsPerInstruction = 8;
// What comes before more skipped instructions than this gets a plan of its own, which ends there.
constexpr uint64_t kMostSkipped = 1'000'000;

// Notes what the sequential path offers to an attacker, and what it does with the secrets.
class Trail : public Driver {
 public:
  Trail(const Machine& machine, UseWatcher& uses, bool finds_levers)
      : machine_(machine), uses_(uses), finds_levers_(finds_levers) {}

  Outcome follow(Machine& machine, const Input& input, size_t number) {
    uses_.start();
    input_ = number;
    if (finds_levers_ && !std::exchange(has_run_, true)) repeats_.emplace(machine_);
    Outcome outcome = machine.run(input, *this);
    if (repeats_) repeats = repeats_->finish();
    repeats_.reset();
    lacks |= outcome.ending.detail.starts_with(kProcessorLacks);
    return outcome;
  }

  tsl::robin_map<Address, size_t, Scramble> branches,
      stores;  // To the first input that reaches it.
  std::vector<Lever> store_chains;
  std::set<std::pair<Address, Address>> targets;
  bool runs_crypto = false, lacks = false;
  uint64_t code_digest = 0;
  // Of the first run: what it repeats, and the first and last time that a lever did something new.
  std::vector<Repeat> repeats;
  tsl::robin_map<Address, Range, Scramble> news;

 private:
  struct Store {
    Address word = 0;
    uint64_t time = 0;
    std::array<Address, kLongestChain> pcs{};  // Of the recent stores to it, the last one first.
  };

  void note_news(Address lever) {
    if (!repeats_) return;
    const uint64_t now = machine_.instructions();
    news.try_emplace(lever, Range{now}).first.value().end = now + 1;
    repeats_->interrupt();
  }

  // Whether `key` may not have been here before. Most loads are as they were the last
  // time round, and this tells so sooner than the tables.
  bool may_be_new(uint64_t key) {
    return std::exchange(lately_[key * kGoldenRatio >> (64 - kLatelyBits)], key) != key;
  }

  void note_load(const Store& store, const Instruction& load) {
    uint64_t key = load.pc();
    for (Address pc : store.pcs) key = key * kGoldenRatio + pc;
    if (!may_be_new(key)) return;
    if (stores.try_emplace(store.pcs[0], input_).second) note_news(store.pcs[0]);
    if (!store.pcs[1]) return;
    uint64_t digest = load.pc();
    for (size_t length = 1; length <= kLongestChain && store.pcs[length - 1]; ++length) {
      digest = combine(digest, store.pcs[length - 1]);
      if (store_chains.size() == kMostChains || !chains_.try_emplace(digest).second) continue;
      std::vector<Address> others(store.pcs.begin() + 1, store.pcs.begin() + length);
      if (!load.stores && !load.is_branch()) others.push_back(load.pc());
      store_chains.push_back({store.pcs[0], input_, std::move(others)});
      note_news(store.pcs[0]);
    }
  }

  void step(const Step& step) override {
    uses_.step(step, true);
    if (!runs_crypto) runs_crypto = covers(machine_.program().crypto, step.instruction.pc());
    if (!finds_levers_) return;
    ++time_;
    for (const Access& access : step.accesses) {
      for (Address word = access.address / 8; 8 * word < access.range().end; ++word) {
        Store& store = recent_[word % recent_.size()];
        const Instruction& instruction = step.instruction;
        const bool follows = store.word == word && time_ - store.time < kBypassReach;
        if (access.reads && follows) note_load(store, instruction);
        if (!access.writes) continue;
        if (!follows) store = {word};
        std::shift_right(store.pcs.begin(), store.pcs.end(), 1);
        store.pcs[0] = instruction.pc();
        store.time = time_;
      }
    }
  }

  void unobserved(const Step& step) override { uses_.step(step, !machine_.is_between_calls()); }

  void branched(const Instruction& branch, Address target) override {
    if (repeats_ && repeats_->branched(branch.branch, target)) note_news(branch.pc());
    const uint64_t edge = combine(branch.pc(), target);
    if (!edges_.try_emplace(edge).second) return;
    code_digest += edge;
    if (!branch.branch.is_direct()) branches.try_emplace(branch.pc(), input_);
    if (branch.branch.is_indirect()) targets.emplace(branch.pc(), target);
  }

  const Machine& machine_;
  UseWatcher& uses_;
  const bool finds_levers_;
  bool has_run_ = false;
  std::optional<Repeats> repeats_;
  std::vector<uint64_t> lately_ = std::vector<uint64_t>(1 << kLatelyBits);
  tsl::robin_map<uint64_t, bool> edges_, chains_;
  size_t input_ = 0;
  uint64_t time_ = kBypassReach;
  std::array<Store, 1021> recent_;
};

std::vector<Lever> levers_of(const tsl::robin_map<Address, size_t, Scramble>& found) {
  std::vector<Lever> levers;
  for (const auto& [pc, input] : found) levers.push_back({pc, input});
  std::ranges::sort(levers, {}, &Lever::pc);
  return levers;
}

// `whole` without its repeats, and with the levers that do something new `during` that time.
Plan part_of(Plan whole, const Trail& trail, Range during) {
  const auto is_elsewhere = [&](const Lever& lever) {
    const auto news = trail.news.find(lever.pc);
    return news != trail.news.end() && !news->second.overlaps(during);
  };
  for (auto* levers : {&whole.branches, &whole.stores, &whole.store_chains})
    std::erase_if(*levers, is_elsewhere);
  whole.is_sequel = during.begin;
  whole.stop_after = during.end;
  whole.instructions = std::min(whole.instructions, during.end);
  for (const Repeat& repeat : trail.repeats) {
    if (repeat.instructions.end > during.end) break;
    whole.skipped.push_back(repeat);
    const uint64_t length = repeat.instructions.size();
    whole.instructions -= length - length / kSkipsPerInstruction;
  }
  return whole;
}

std::vector<Plan> abridge(const Plan& plan, const Trail& trail) {
  // Other public values could do something new where these did not.
  if (plan.instructions < kLongRun || plan.is_steered) return {plan};
  for (uint64_t skipped = 0; const Repeat& repeat : trail.repeats) {
    if ((skipped += repeat.instructions.size()) <= kMostSkipped) continue;
    const uint64_t cut = repeat.instructions.begin;
    return {part_of(plan, trail, {0, cut}), part_of(plan, trail, {cut, plan.stop_after})};
  }
  return {part_of(plan, trail, {0, plan.stop_after})};
}

class Surveyor {
 public:
  Surveyor(Program program, const Terrain& terrain)
      : terrain_(terrain),
        random_(terrain.seed),
        limit_(program.instruction_limit),
        resume_(program.calls.resume),
        program_(std::move(program)) {
    machine_.load(program_);
    in_memory_ = input_in_memory(machine_);
    first_ = own_input(program_, in_memory_, random_);
    uses_.emplace(machine_);
    for (const auto& [pc, target] : terrain.targets) targets_.emplace(pc, target);
  }

  Survey run() {
    const std::optional<uint64_t> length = survey_call({resume_, 0, 0});
    if (length && resume_) survey_later_calls();
    for (Plan& plan : survey_.plans) add_targets(plan);
    for (Plan& plan : survey_.abridged) add_targets(plan);
    for (const auto& [side, plans] : unreached_) {
      if (plans.first == visits_[side.first]) survey_.unreached.push_back(plans.second);
    }
    survey_.secrets = uses_->uses();
    const auto is_hidden = [](const Slot& slot) { return slot.secrecy != Secrecy::kPublic; };
    if (length && !marks_secrets_ && std::ranges::none_of(program_.slots, is_hidden)) {
      throw std::invalid_argument(
          "nothing is secret: name a symbol with --secret, or mark a buffer that the entry "
          "function reaches");
    }
    return std::move(survey_);
  }

 private:
  void add_targets(Plan& plan) const {
    for (const auto& [pc, target] : targets_) {
      if (std::ranges::binary_search(plan.branches, pc, {}, &Lever::pc))
        plan.targets.push_back({pc, target});
    }
  }

  // The machine reads both at each run. Loading again costs its translations, and is needed only
  // to bring back the slots' own values.
  void observe(Calls calls, uint64_t limit) {
    program_.calls = calls;
    program_.instruction_limit = limit;
    if (calls.fresh_from && !std::exchange(has_own_values_, true)) machine_.load(program_);
  }

  // Returns its length, if it finishes.
  std::optional<uint64_t> survey_call(Calls calls) {
    observe(calls, limit_);
    Trail trail(machine_, *uses_, !terrain_.software_only);
    const Outcome outcome = trail.follow(machine_, first_, 0);
    note_draws();
    const bool is_public = !machine_.public_draws().empty() ||
                           std::ranges::count(program_.slots, Secrecy::kPublic, &Slot::secrecy);
    if (outcome.ending.kind == Ending::Kind::kTimeout && !calls.observed) {
      survey_.endless = outcome.ending;
      return std::nullopt;
    }

    if (!calls.observed && resume_ && outcome.ending.finished()) {
      // Then a run on the program's own values would be no other than this one.
      only_own_values_ = program_.slots.empty() && !machine_.drew_values();
      after_first_call_ = machine_.run_caller().kind;
      only_own_values_ &= !machine_.drew_values();
    }

    Plan plan{
        .calls = calls,
        .instructions = outcome.instructions,
        .instruction_limit = std::min(limit_, kLongerRuns * outcome.instructions + kLeastLimit),
        .inputs = {first_}};
    if (is_public) {
      observe(calls, plan.instruction_limit);
      const uint64_t budget =
          std::clamp(kSearchRuns * outcome.instructions, kLeastSearch, kMostSearch);
      Paths paths =
          search(machine_, terrain_.objects, first_, budget / (survey_.plans.size() + 1), random_);
      plan.is_steered = paths.is_steered;
      survey_.discarded += paths.discarded;
      for (Side& side : paths.unreached) {
        auto& [count, kept] = unreached_[{side.pc, side.taken}];
        ++count, kept = std::move(side);
      }
      if (!paths.inputs.empty()) plan.inputs = std::move(paths.inputs);
      for (size_t i = 0; plan.is_steered && i < plan.inputs.size(); ++i) {
        trail.follow(machine_, plan.inputs[i], i);
        note_draws();
      }
    }
    plan.branches = levers_of(trail.branches);
    plan.stores = levers_of(trail.stores);
    plan.store_chains = trail.store_chains;
    for (const Lever& branch : plan.branches) ++visits_[branch.pc];
    targets_.merge(trail.targets);
    survey_.code_digest += trail.code_digest;
    survey_.lacks |= trail.lacks;
    survey_.runs_crypto |= trail.runs_crypto;
    std::ranges::move(abridge(plan, trail), std::back_inserter(survey_.abridged));
    survey_.plans.push_back(std::move(plan));
    return outcome.ending.finished() ? std::optional(outcome.instructions) : std::nullopt;
  }

  void note_draws() {
    marks_secrets_ |= machine_.marked_secret();
    for (const Fill& fill : machine_.fills())
      survey_.draws_secrets |= fill.is_random && fill.kind == Fill::Kind::kSecret;
  }

  // A driver that checks its results stops at the first fresh secret. The calls that only its own
  // values reach get fresh ones as they begin.
  void survey_later_calls() {
    struct : Driver {
      void step(const Step&) override {}
    } idle;
    const auto census = [&](uint64_t fresh_from) {
      observe({resume_, Calls::kEvery, fresh_from}, limit_);
      return take_census(machine_, first_);
    };
    // Most drivers make one call, which a run without taint shows sooner.
    const auto calls_again = [&](uint64_t fresh_from) {
      Ending::Kind ending = after_first_call_;
      if (fresh_from) {
        if (only_own_values_) return false;
        observe({resume_, 0, fresh_from}, limit_);
        ending = machine_.run(first_, idle).ending.kind;
        if (ending == Ending::Kind::kFinished) ending = machine_.run_caller().kind;
      }
      survey_.more_calls |= ending != Ending::Kind::kFinished && ending != Ending::Kind::kFault;
      return ending == Ending::Kind::kFinished;
    };
    for (uint64_t fresh_from : {uint64_t{0}, Calls::kEvery}) {
      if (!calls_again(fresh_from)) continue;
      const Census found = census(fresh_from);
      survey_.more_calls |= found.is_cut_short;
      const uint64_t known = survey_.calls;
      survey_.calls = std::max(known, found.calls);
      for (uint64_t call : found.notable) {
        if (call >= known) survey_call({resume_, call, fresh_from ? call : 0});
      }
      if (found.is_cut_short) break;
    }
  }

  Linux kernel_;
  Machine machine_{kernel_};
  const Terrain& terrain_;
  Random random_;
  const uint64_t limit_;
  const Address resume_;
  Program program_;
  bool has_own_values_ = false, only_own_values_ = false;
  Ending::Kind after_first_call_ = Ending::Kind::kFault;  // Finished, if there is another.
  Input in_memory_, first_;
  std::optional<UseWatcher> uses_;
  Survey survey_;
  bool marks_secrets_ = false;
  std::set<std::pair<Address, Address>> targets_;
  // A side is unreached if every call that runs its branch missed it.
  std::map<std::pair<Address, bool>, std::pair<size_t, Side>> unreached_;
  std::map<Address, size_t> visits_;
};

}  // namespace

Survey survey(Program program, const Terrain& terrain) {
  return Surveyor(std::move(program), terrain).run();
}

}  // namespace seqct
