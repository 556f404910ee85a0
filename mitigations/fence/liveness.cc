#include "mitigations/fence/liveness.h"

#include <utility>

namespace seqct::fence {
namespace {

constexpr Registers kGeneral = 0xffff;
// Code that is not in the graph may read anything but r11, which even the PLT overwrites.
constexpr Registers kSeenOutside = kGeneral & ~(Registers{1} << 11);

using Successors = std::vector<std::vector<size_t>>;

// Steps over calls, and ends at returns.
Successors within_functions(const Graph& graph, const JumpTargets& targets) {
  Successors successors(graph.size());
  for (size_t index = 0; index < graph.size(); ++index) {
    const Node& node = graph[index];
    std::vector<size_t>& next = successors[index];
    if (node.falls_through() || node.is_call()) next.push_back(node.following);
    if (!node.is_call()) next.push_back(node.taken);
    if (const auto known = targets.find(node.address); known != targets.end()) {
      for (uint64_t target : known->second) next.push_back(find(graph, target));
    }
    std::erase(next, kNowhere);
  }
  return successors;
}

// Leads each return to the instruction after each call that it may end.
void add_returns(const Graph& graph, Successors& successors) {
  std::map<size_t, std::vector<size_t>> sites_by_callee;
  for (const Node& node : graph) {
    if (node.is_call() && node.taken != kNowhere && node.following != kNowhere) {
      sites_by_callee[node.taken].push_back(node.following);
    }
  }
  std::vector<size_t> last_visitor(graph.size(), kNowhere);
  for (const auto& [callee, sites] : sites_by_callee) {
    for (std::vector<size_t> pending{callee}; !pending.empty();) {
      const size_t index = pending.back();
      pending.pop_back();
      if (std::exchange(last_visitor[index], callee) == callee) continue;
      std::vector<size_t>& next = successors[index];
      if (graph[index].kind == Kind::kReturn) {
        next.insert(next.end(), sites.begin(), sites.end());
      } else {
        pending.insert(pending.end(), next.begin(), next.end());
      }
    }
  }
}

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

}  // namespace

std::vector<Registers> live_after(const Graph& graph, const JumpTargets& targets) {
  Successors successors = within_functions(graph, targets);
  add_returns(graph, successors);
  std::vector<Registers> before(graph.size()), after(graph.size());
  for (const auto& [jump, landings] : targets) {
    const size_t index = find(graph, jump);
    for (uint64_t landing : landings) {
      if (find(graph, landing) == kNowhere) after.at(index) = read_by_tail_call(graph.at(index));
    }
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t index = graph.size(); index-- > 0;) {
      const Node& node = graph[index];
      for (size_t next : successors[index]) after[index] |= before[next];
      // What survives a call reaches its callee's entry by way of that callee's returns.
      const Registers through = !node.is_call()          ? after[index] & ~node.kills
                                : node.taken != kNowhere ? before[node.taken]
                                                         : 0;
      const Registers used = node.reads | (node.sends == kEverything ? kSeenOutside : node.sends);
      const Registers live = (through | used | read_elsewhere(node)) & kGeneral;
      changed |= std::exchange(before[index], live) != live;
    }
  }
  return after;
}

}  // namespace seqct::fence
