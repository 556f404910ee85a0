#include "harness/attacker/survey.h"

#include <tsl/robin_map.h>

#include <set>
#include <utility>

#include "contracts/inputs.h"
#include "harness/attacker/census.h"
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

// Notes what the sequential path offers to an attacker, and what it does with the secrets.
class Trail : public Driver {
 public:
  Trail(const Machine& machine, UseWatcher& uses) : machine_(machine), uses_(uses) {}

  Outcome follow(Machine& machine, const Input& input, size_t number) {
    uses_.start();
    input_ = number;
    Outcome outcome = machine.run(input, *this);
    lacks |= outcome.ending.detail.starts_with(kProcessorLacks);
    return outcome;
  }

  tsl::robin_map<Address, size_t, Scramble> branches,
      stores;  // To the first input that reaches it.
  std::vector<Lever> store_chains;
  std::set<std::pair<Address, Address>> targets;
  bool runs_crypto = false, lacks = false;
  uint64_t code_digest = 0;

 private:
  struct Store {
    Address word = 0;
    uint64_t time = 0;
    std::array<Address, kLongestChain> pcs{};  // Of the recent stores to it, the last one first.
  };

  void note_chain(const Store& store, const Instruction& load) {
    uint64_t digest = load.pc();
    for (size_t length = 1; length <= kLongestChain && store.pcs[length - 1]; ++length) {
      digest = combine(digest, store.pcs[length - 1]);
      if (store_chains.size() == kMostChains || !chains_.try_emplace(digest).second) continue;
      std::vector<Address> others(store.pcs.begin() + 1, store.pcs.begin() + length);
      if (!load.stores && !load.is_branch()) others.push_back(load.pc());
      store_chains.push_back({store.pcs[0], input_, std::move(others)});
    }
  }

  void step(const Step& step) override {
    uses_.step(step, true);
    if (!runs_crypto) runs_crypto = covers(machine_.program().crypto, step.instruction.pc());
    ++time_;
    for (const Access& access : step.accesses) {
      for (Address word = access.address / 8; 8 * word < access.range().end; ++word) {
        Store& store = recent_[word % recent_.size()];
        const Instruction& instruction = step.instruction;
        const bool follows = store.word == word && time_ - store.time < kBypassReach;
        if (access.reads && follows) {
          stores.try_emplace(store.pcs[0], input_);
          if (store.pcs[1]) note_chain(store, instruction);
        }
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
    const uint64_t edge = combine(branch.pc(), target);
    if (!edges_.try_emplace(edge).second) return;
    code_digest += edge;
    if (!branch.branch.is_direct()) branches.try_emplace(branch.pc(), input_);
    if (branch.branch.is_indirect()) targets.emplace(branch.pc(), target);
  }

  const Machine& machine_;
  UseWatcher& uses_;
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
    for (Plan& plan : survey_.plans) {
      for (const auto& [pc, target] : targets_) {
        if (std::ranges::binary_search(plan.branches, pc, {}, &Lever::pc))
          plan.targets.push_back({pc, target});
      }
    }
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
    Trail trail(machine_, *uses_);
    const Outcome outcome = trail.follow(machine_, first_, 0);
    note_draws();
    const bool is_public = !machine_.public_draws().empty() ||
                           std::ranges::count(program_.slots, Secrecy::kPublic, &Slot::secrecy);
    if (outcome.ending.kind == Ending::Kind::kTimeout && !calls.observed) {
      survey_.endless = outcome.ending;
      return std::nullopt;
    }

    Plan plan{calls,
              outcome.instructions,
              std::min(limit_, kLongerRuns * outcome.instructions + kLeastLimit),
              {first_}};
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
      observe({resume_, 1, fresh_from}, limit_);
      const Outcome outcome = machine_.run(first_, idle);
      survey_.more_calls |= !machine_.call() && outcome.ending.kind != Ending::Kind::kFault;
      return machine_.call() > 0;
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
  bool has_own_values_ = false;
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
