#include "harness/attacker/search.h"

#include <deque>
#include <set>

#include "contracts/inputs.h"
#include "harness/attacker/solver.h"

namespace seqct {
namespace {

constexpr int kRandomInputs = 48;
constexpr size_t kMostInputs = 512, kMostInputBytes = 64 << 20;
// From how many inputs to try one decision. Its outcome may matter only beside another's.
constexpr int kAttempts = 4;
// Equal, just above, just below, and anything but equal.
constexpr Goal kGoals[] = {{0}, {1}, {~uint64_t{0}}, {1, ~uint64_t{0}}};

class Search {
 public:
  Search(Machine& machine, std::span<const Range> objects, uint64_t budget)
      : machine_(machine), scout_(machine, objects), budget_(budget) {}

  bool has_budget(uint64_t share = 1) const { return scout_.spent() < budget_ / share; }
  bool is_steered() const { return paths_.is_steered || has_decisions_; }

  // Keeps `input` if its run is valid and does something new.
  void offer(const Input& input, bool is_new = false) {
    Scout::Run run = scout_.follow(input);
    paths_.is_steered |= run.is_steered;
    has_decisions_ |= !run.decisions.empty();
    bool new_edge = false;
    if (run.is_valid) {
      for (const auto& [edge, count] : run.edges) {
        const uint64_t bucket = count <= Scout::kMostOccurrences ? count : std::bit_ceil(count);
        new_edge |= !edges_.contains(edge);
        is_new |= edges_[edge].insert(bucket).second;
      }
    } else {
      ++paths_.discarded;
    }
    // Until one is valid, the decisions of an invalid run may lead to one that is.
    if (run.is_valid ? !is_new && valid_ : valid_ || entries_.size() >= kAttempts) return;
    if (!new_edge && (entries_.size() >= kMostInputs || bytes_ > kMostInputBytes)) return;
    Entry entry{with_draws(input, Secrecy::kPublic, machine_), run.is_valid, new_edge || !valid_};
    for (const Scout::Decision& decision : run.decisions) {
      entry.decisions.emplace_back(
          decision, fields_behind(decision.labels, Secrecy::kPublic, scout_.taint(), machine_));
    }
    valid_ |= run.is_valid;
    bytes_ += input.bytes.size();
    entries_.push_back(std::move(entry));
  }

  // The cheap method gets its turn on everything before the next one does, and the first
  // executions of an instruction before the later ones.
  void solve() {
    std::array<size_t, std::size(kRounds)> done{};
    for (size_t round = 0; round < done.size() && has_budget();) {
      if (done[round] == entries_.size()) {
        ++round;
        continue;
      }
      const Entry& entry = entries_[done[round]++];
      for (const auto& [decision, fields] : entry.decisions) {
        if (has_budget() && kRounds[round].first_only == (decision.site.occurrence == 0)) {
          attempt(entry, decision, fields, kRounds[round].method);
        }
      }
      round = 0;
    }
  }

  Paths finish() {
    for (bool first : {true, false}) {
      for (const Entry& entry : entries_) {
        if (entry.is_valid && entry.takes_new_edge == first) paths_.inputs.push_back(entry.input);
      }
    }
    paths_.unreached = unreached();
    return std::move(paths_);
  }

 private:
  using Method = std::optional<Input> (Solver::*)(Goal);
  struct Round {
    Method method;
    bool first_only;
  };
  struct Entry {
    Input input;
    bool is_valid, takes_new_edge;
    std::vector<std::pair<Scout::Decision, std::vector<Field>>> decisions;
  };

  static constexpr Round kRounds[] = {{&Solver::affine, true},   {&Solver::by_bits, true},
                                      {&Solver::affine, false},  {&Solver::by_bits, false},
                                      {&Solver::by_bytes, true}, {&Solver::by_bytes, false}};

  std::vector<Side> unreached() const {
    std::vector<Side> sides;
    for (const auto& [edge, counts] : edges_) {
      const Instruction* instruction = machine_.instruction_at(edge.pc);
      if (!instruction || instruction->repeats ||
          instruction->branch.kind != BranchKind::kConditional)
        continue;
      const bool taken = edge.target == instruction->next();
      const Address other = taken ? instruction->branch.encoded_target : instruction->next();
      if (!edges_.contains({edge.pc, other}))
        sides.push_back({edge.pc, taken, machine_.disassemble_at(edge.pc)});
    }
    return sides;
  }

  void attempt(const Entry& entry, const Scout::Decision& decision,
               const std::vector<Field>& fields, Method method) {
    const bool is_cheap = method == &Solver::affine, is_dear = method == &Solver::by_bytes;
    Progress& progress = progress_[decision.site];
    int& attempts = progress.attempts[is_cheap ? 0 : is_dear ? 2 : 1];
    if (attempts && (!entry.takes_new_edge && decision.site.occurrence)) return;
    if (attempts >= (is_dear ? 1 : entry.takes_new_edge ? 4 * kAttempts : kAttempts)) return;
    const bool wanting = !valid_ || !unreached().empty();
    if (decision.is_jump ? is_cheap || is_dear : (attempts || is_dear) && !wanting) return;
    ++attempts;
    Input base = entry.input;
    base.public_seed = base.public_seed.value_or(0);
    Solver solver(machine_.program(), base, fields, decision.bytes, [&](const Input& input) {
      return has_budget() ? scout_.distance_at(decision.site, input) : std::nullopt;
    });
    if (decision.is_jump) {
      for (const Input& input : solver.variants()) offer(input);
      return;
    }
    for (size_t goal = 0; goal < std::size(kGoals); ++goal) {
      if (is_dear && goal % 3) continue;  // Climbing finds an equality, not its neighbours.
      if (progress.met[goal] && (is_dear || (!is_cheap && !wanting))) continue;
      if (const std::optional<Input> input = (solver.*method)(kGoals[goal])) {
        offer(*input, !std::exchange(progress.met[goal], true));
      }
    }
  }

  struct Progress {
    std::array<int, 3> attempts{};  // By each method.
    std::array<bool, std::size(kGoals)> met{};
  };

  Machine& machine_;
  Scout scout_;
  const uint64_t budget_;
  Paths paths_;
  std::deque<Entry> entries_;
  size_t bytes_ = 0;
  bool valid_ = false, has_decisions_ = false;
  std::map<Scout::Edge, std::set<uint64_t>> edges_;  // With how often runs have taken each.
  std::map<Site, Progress> progress_;
};

// Each public integer at the lowest, or the highest, value of its bounds. The rest are 0.
Input extreme_input(const Program& program, Input input, bool highest) {
  input.public_seed = 0;
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, std::span<uint8_t> bytes) {
    if (slot.secrecy != Secrecy::kPublic) return;
    std::ranges::fill(bytes, 0);
    if (slot.bounds)
      std::memcpy(bytes.data(), highest ? &slot.bounds->highest : &slot.bounds->lowest,
                  bytes.size());
  });
  return input;
}

}  // namespace

Paths search(Machine& machine, std::span<const Range> objects, const Input& first, uint64_t budget,
             Random& random) {
  const Program& program = machine.program();
  Search search(machine, objects, budget);
  search.offer(first);
  if (!search.is_steered()) return search.finish();
  for (bool highest : {false, true}) search.offer(extreme_input(program, first, highest));
  for (int i = 0; i < kRandomInputs && search.has_budget(4); ++i)
    search.offer(random_input(program, random));
  search.solve();
  return search.finish();
}

}  // namespace seqct
