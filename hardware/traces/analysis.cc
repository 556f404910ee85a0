// A stale trace steers fetch down a wrong path, so the default procedure must be right for inputs
// that it never saw. It cuts each run at the *forks*: the branches, crypto or not, that taint
// reaches. At a fork it doubts all state. Whatever stays untainted until the next fork then follows
// from the edge just taken and from nothing else. So every input that keeps to profiled edges is a
// chain of profiled stretches, and a branch's trace holds for it if the branch stands at the same
// place in its trace on every visit to a given fork. The hardware guards the edges.
#include "hardware/traces/analysis.h"

#include <tsl/robin_map.h>

#include <numeric>

#include "contracts/inputs.h"
#include "contracts/taint.h"
#include "hardware/traces/fork_tree.h"
#include "hardware/traces/kmers.h"
#include "machine/cpu_timer.h"

namespace seqct {
namespace {

using Status = BranchReport::Status;

constexpr Procedure kProcedures[] = {{"taint", true, 64}, {"paper", false, 2}};

// Profiling ends after this many runs in a row take no new edge, or this many instructions.
constexpr int kQuietRuns = 6;
constexpr uint64_t kInstructionBudget = 50'000'000;

struct Profile {
  Address pc;
  bool crypto;
  Labels labels = 0;
  Outcomes current, longest;
  bool consistent = true;
  bool irregular = false;
  uint64_t period = 0;  // If not 0, the trace has to repeat after this many outcomes.

  uint64_t at_fork = 0;  // How often it had run at the latest fork.

  std::vector<Address> targets;  // For a fork, the edges taken.
};

class Profiler : public Driver {
 public:
  Profiler(Machine& machine, const Procedure& procedure)
      : machine_(machine), procedure_(procedure), taint_(machine) {}

  Outcome run(const Input& input) {
    taint_.start();
    forks_.restart();
    moved_.clear();
    const Outcome outcome = machine_.run(input, *this);
    for (Profile& profile : profiles_) merge_run(profile);
    ++runs_;
    return outcome;
  }

  int runs() const { return runs_; }
  size_t edges() const { return edges_; }
  std::vector<Profile>& profiles() { return profiles_; }

 private:
  void step(const Step& step) override {
    taint_.step(step, exposure_);
    if (exposure_.code) taint_.doubt_everything();
    if (!exposure_.address) return;
    // On another input this store could land on a value that looks untainted here.
    for (const Access& access : step.accesses) {
      if (access.writes) taint_.doubt_loads_from(machine_.memory().find(access.address)->range);
    }
  }

  // The hardware guards no edge before the observed call, so nothing after such a fork is sure.
  void unobserved(const Step& step) override {
    this->step(step);
    if (exposure_.branch & ~kDoubtLabel) unguarded_ = true;
  }

  void entered() override {
    if (unguarded_) taint_.doubt_everything();
  }

  void branched(const Instruction& branch, Address target) override {
    if (branch.branch.is_direct()) return;
    const auto [entry, is_new] = index_.try_emplace(branch.pc(), profiles_.size());
    if (is_new) profiles_.push_back({branch.pc(), covers(machine_.program().crypto, branch.pc())});
    Profile& profile = profiles_[entry->second];
    profile.labels |= exposure_.branch & (procedure_.uses_taint ? ~Labels{0} : kSecretLabel);
    if (profile.crypto) {
      if (!profile.labels && profile.current.length() == profile.at_fork)
        moved_.push_back(entry->second);
      profile.current.add(target);
    }
    if (profile.labels && procedure_.uses_taint) visit_fork(profile, target);
  }

  void visit_fork(Profile& fork, Address target) {
    taint_.doubt_everything();
    if (std::ranges::find(fork.targets, target) == fork.targets.end()) {
      fork.targets.push_back(target);
      ++edges_;
    }
    ForkTree::Counts stretch;
    for (size_t index : moved_) {
      const uint64_t length = profiles_[index].current.length();
      stretch.emplace_back(index, length - std::exchange(profiles_[index].at_fork, length));
    }
    moved_.clear();
    for (const auto& [index, drift] : forks_.visit(fork.pc, std::move(stretch))) {
      profiles_[index].period =
          std::gcd(profiles_[index].period, static_cast<uint64_t>(std::abs(drift)));
    }
  }

  void merge_run(Profile& profile) const {
    if (!procedure_.uses_taint && runs_)
      profile.consistent &= profile.current.length() == profile.longest.length();
    if (profile.current.length() > profile.longest.length()) {
      std::swap(profile.current, profile.longest);
    }
    profile.irregular |= profile.current.overflowed() || profile.longest.overflowed();
    profile.consistent &= profile.irregular || profile.current.follows(profile.longest);
    profile.current = {};
    profile.at_fork = 0;
  }

  Machine& machine_;
  const Procedure& procedure_;
  Taint taint_;
  Exposure exposure_;
  tsl::robin_map<Address, size_t> index_;
  std::vector<Profile> profiles_;
  ForkTree forks_;
  std::vector<size_t> moved_;  // The profiles that have run since the latest fork.
  size_t edges_ = 0;
  int runs_ = 0;
  bool unguarded_ = false;
};

Status make_hint(const Profile& profile, Hint& hint) {
  if (profile.labels & kSecretLabel) return Status::kSecretDependent;
  if (profile.labels) return Status::kInputDependent;
  if (profile.irregular) return Status::kTooIrregular;
  Outcomes period =
      profile.longest.prefix(profile.period ? profile.period : profile.longest.length());
  if (!profile.consistent || !profile.longest.follows(period)) return Status::kInconsistent;
  period = period.root();
  if (period.length() == 1 && is_near(profile.pc, period[0].target)) {
    hint.mark = Hint::Mark::kSingleTarget;
    hint.offset = static_cast<int16_t>(period[0].target - profile.pc);
    return Status::kSingleTarget;
  }
  std::optional<EncodedTrace> trace = compress(profile.pc, period);
  if (!trace) return Status::kTooIrregular;
  hint.mark = Hint::Mark::kTraced;
  hint.trace = std::move(*trace);
  return period.length() == 1 ? Status::kSingleTarget : Status::kTraced;
}

}  // namespace

const Procedure& Procedure::named(std::string_view name) {
  return find_named(kProcedures, name, "trace procedure");
}

Analysis analyse(Machine& machine, const Procedure& procedure, uint64_t seed) {
  Profiler profiler(machine, procedure);
  Random random(seed);
  Analysis analysis;
  CpuTimer timer;
  uint64_t instructions = 0;
  for (int quiet = 0; profiler.runs() < procedure.most_runs && quiet < kQuietRuns;) {
    const size_t edges = profiler.edges();
    const Outcome outcome = profiler.run(random_input(machine.program(), random));
    quiet = profiler.edges() == edges ? quiet + 1 : 0;
    instructions += outcome.instructions;
    analysis.instructions = std::max(analysis.instructions, outcome.instructions);
    if (analysis.ending.finished()) analysis.ending = outcome.ending;
    // Without a fork, every input takes the same path.
    if (procedure.uses_taint && (!profiler.edges() || instructions > kInstructionBudget)) break;
  }

  analysis.runs = profiler.runs();
  analysis.recording_seconds = timer.lap();
  std::ranges::sort(profiler.profiles(), {}, &Profile::pc);
  for (const Profile& profile : profiler.profiles()) {
    Hint hint{.pc = profile.pc, .guarded = !profile.targets.empty()};
    // Traces are public, so not even the targets of a secret-dependent branch are written.
    if (!(profile.labels & kSecretLabel)) hint.profiled_targets = profile.targets;
    if (profile.crypto) {
      analysis.branches.push_back(
          {profile.pc, make_hint(profile, hint), profile.longest.length(), profile.longest.size()});
    }
    if (hint.guarded || hint.mark != Hint::Mark::kUntraced) {
      analysis.traces.hints.push_back(std::move(hint));
    }
  }
  analysis.compression_seconds = timer.lap();
  return analysis;
}

}  // namespace seqct
