#include "mitigations/fence/liveness.h"

#include <algorithm>
#include <utility>

namespace seqct::fence {
namespace {

constexpr Registers kGeneral = 0xffff;
constexpr Registers kR11 = 1 << 11;
// Code that is not in the graph may read anything but r11, which even the PLT overwrites.
constexpr Registers kSeenOutside = kGeneral & ~kR11;

// Steps over calls, and ends at returns.
std::vector<size_t> successors_of(const Graph& graph, const Node& node,
                                  const JumpTargets& targets) {
  std::vector<size_t> next;
  if (node.falls_through() || node.is_call()) next.push_back(node.following);
  if (!node.is_call()) next.push_back(node.taken);
  if (const auto known = targets.find(node.address); known != targets.end()) {
    for (uint64_t target : known->second) next.push_back(find(graph, target));
  }
  std::erase(next, kNowhere);
  return next;
}

// Sets of registers that only grow, each of which may have to include a part of others.
class Sets {
 public:
  explicit Sets(size_t count) : values_(count), users_(count) {}

  Registers operator[](size_t set) const { return values_[set]; }
  void include(size_t set, size_t other, Registers part = kGeneral) {
    users_[other].emplace_back(set, part);
  }
  void add(size_t set, Registers registers) {
    if (!(registers & ~values_[set])) return;
    values_[set] |= registers;
    pending_.push_back(set);
  }
  void settle() {
    while (!pending_.empty()) {
      const size_t set = pending_.back();
      pending_.pop_back();
      for (const auto& [user, part] : users_[set]) add(user, values_[set] & part);
    }
  }

 private:
  std::vector<Registers> values_;
  std::vector<std::vector<std::pair<size_t, Registers>>> users_;
  std::vector<size_t> pending_;
};

// What is live before and after a node, and after any call that its function may return to.
size_t before(size_t node) { return 3 * node; }
size_t after(size_t node) { return 3 * node + 1; }
size_t on_return(size_t node) { return 3 * node + 2; }

// What a callee, or the caller that a `ret` goes back to, may read.
Registers read_elsewhere(const Node& node) {
  constexpr Registers kResultsAndSaved = 0xf0fd;  // All but rcx and r8 to r11.
  constexpr Registers kSaved = 0xf038;            // A landing pad may read these after any call.
  if (node.kind == Kind::kReturn) return kResultsAndSaved;
  if (node.escapes && (node.is_call() || node.target)) return kSeenOutside;
  return node.is_call() ? kSaved : 0;
}

// C passes no static chain through a pointer, and rax cannot count vector arguments while it helps
// to form the target.
Registers read_by_tail_call(const Node& jump) {
  constexpr Registers kRax = 1, kR10 = 1 << 10;
  return kSeenOutside & ~kR10 & ~(jump.sends & kRax);
}

// Joins each branch whose target is unknown to every function that it could run, through one set
// for what those read and one for what their callers read afterwards.
void join_unknown_targets(Sets& live, const Graph& graph, const Landings& landings) {
  const size_t read_by_callee = before(graph.size()), read_by_caller = after(graph.size());
  for (uint64_t address : landings.taken) {
    if (const size_t index = find(graph, address); index != kNowhere)
      live.include(read_by_callee, before(index), kR11);
  }
  for (uint64_t address : landings.callees) {
    if (const size_t index = find(graph, address); index != kNowhere)
      live.include(on_return(index), read_by_caller);
  }
  for (const auto& [jump, places] : landings.jumps) {
    const size_t index = find(graph, jump);
    if (std::ranges::none_of(places, [&](uint64_t at) { return find(graph, at) == kNowhere; }))
      continue;
    live.add(after(index), read_by_tail_call(graph.at(index)));
    live.include(after(index), read_by_callee);
    live.include(after(index), on_return(index));
    live.include(read_by_caller, on_return(index));
  }
  for (size_t index = 0; index < graph.size(); ++index) {
    const Node& node = graph[index];
    if (node.taken != kNowhere || !(node.is_call() || node.target)) continue;
    // A direct branch out of the file may go to a thunk, which keeps r11 and comes back.
    const size_t later = node.is_call() ? after(index) : on_return(index);
    live.include(before(index), later, kR11);
    live.include(read_by_caller, later, node.target ? kR11 : kGeneral);
    if (!node.target) live.include(before(index), read_by_callee);
  }
}

}  // namespace

std::vector<Live> liveness(const Graph& graph, const Landings& landings) {
  Sets live(before(graph.size() + 1));
  join_unknown_targets(live, graph, landings);
  for (size_t index = 0; index < graph.size(); ++index) {
    const Node& node = graph[index];
    const Registers used = node.reads | (node.sends == kEverything ? kSeenOutside : node.sends);
    live.add(before(index), (used | read_elsewhere(node)) & kGeneral);
    for (size_t next : successors_of(graph, node, landings.jumps)) {
      live.include(after(index), before(next));
      live.include(on_return(next), on_return(index));
    }
    if (node.kind == Kind::kReturn) live.include(after(index), on_return(index));
    if (!node.is_call()) {
      live.include(before(index), after(index), kGeneral & ~node.kills);
    } else if (node.taken != kNowhere) {
      // What survives a call reaches its callee's entry by way of that callee's returns.
      live.include(before(index), before(node.taken));
      live.include(on_return(node.taken), after(index));
    }
  }
  live.settle();
  std::vector<Live> result;
  for (size_t index = 0; index < graph.size(); ++index)
    result.push_back({live[before(index)], live[after(index)]});
  return result;
}

}  // namespace seqct::fence
