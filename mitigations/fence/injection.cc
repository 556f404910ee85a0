#include "mitigations/fence/injection.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace seqct::fence {
namespace {

// Which registers may hold an injected value on reaching each site.
class Spread {
 public:
  explicit Spread(const Graph& graph)
      : graph_(graph), injected_(2 * graph.size()), fenced_(2 * graph.size()) {}

  void fence(Site site) { fenced_[number(site)] = true; }

  // Spreads the value that `node` loads. Returns the first transmitter that it reaches, if any.
  size_t inject(size_t node) {
    arrive({node, true}, graph_[node].writes);
    return settle();
  }

  // Removes the fence, unless that lets a value reach a transmitter.
  bool try_without(Site site) {
    fenced_[number(site)] = false;
    pending_.push_back(site);
    if (settle() == kNowhere) return true;
    undo();
    fence(site);
    return false;
  }

  void keep() { log_.clear(); }
  void undo() {
    for (; !log_.empty(); log_.pop_back()) injected_[log_.back().first] = log_.back().second;
  }

 private:
  static size_t number(Site site) { return 2 * site.node + site.after; }

  void arrive(Site site, Registers registers) {
    Registers& known = injected_[number(site)];
    if (!(registers & ~known)) return;
    log_.emplace_back(number(site), known);
    known |= registers;
    pending_.push_back(site);
  }

  size_t settle() {
    while (!pending_.empty()) {
      const Site site = pending_.back();
      pending_.pop_back();
      if (!fenced_[number(site)] && !pass(site, injected_[number(site)])) {
        pending_.clear();
        return site.node;
      }
    }
    return kNowhere;
  }

  // Moves `registers` one step on. Returns false if that sends one of them.
  bool pass(Site site, Registers registers) {
    const Node& node = graph_[site.node];
    if (!registers) return true;
    if (site.after) {
      if (node.following == kNowhere) return false;
      arrive({node.following, false}, registers);
      return true;
    }
    if (node.escapes || (registers & node.sends)) return false;
    registers = node.carry(registers);
    if (node.taken != kNowhere) arrive({node.taken, false}, registers);
    if (node.falls_through()) arrive({site.node, true}, registers);
    return true;
  }

  const Graph& graph_;
  std::vector<Registers> injected_;
  std::vector<bool> fenced_;
  std::vector<Site> pending_;
  std::vector<std::pair<size_t, Registers>> log_;
};

bool reaches(const Graph& graph, size_t from, size_t to) {
  std::vector<bool> seen(to - from + 1);
  for (std::vector<size_t> pending{from}; !pending.empty();) {
    const size_t index = pending.back();
    pending.pop_back();
    if (index == to) return true;
    if (index < from || index > to || seen[index - from]) continue;
    seen[index - from] = true;
    const Node& node = graph[index];
    if (node.falls_through() || node.is_call()) pending.push_back(node.following);
    if (!node.is_call()) pending.push_back(node.taken);
  }
  return false;
}

// For each site in address order, how many loops hold it. Only the cost depends on this.
std::vector<int> loop_depths(const Graph& graph) {
  std::map<size_t, size_t> last_of_loop;
  for (size_t index = 0; index < graph.size(); ++index) {
    const Node& node = graph[index];
    if (!node.is_call() && node.taken <= index && reaches(graph, node.taken, index)) {
      last_of_loop[node.taken] = index;
    }
  }
  std::vector<int> depths(2 * graph.size());
  for (const auto& [first, last] : last_of_loop) {
    ++depths[2 * first];
    --depths[2 * last + 1];
  }
  std::partial_sum(depths.begin(), depths.end(), depths.begin());
  return depths;
}

}  // namespace

std::vector<Exposure> exposures(const Graph& graph) {
  std::vector<Exposure> found;
  Spread spread(graph);
  for (size_t index = 0; index < graph.size(); ++index) {
    if (graph[index].branches_on_its_load()) {
      found.push_back({index, index});
    } else if (graph[index].loads) {
      const size_t transmitter = spread.inject(index);
      if (transmitter != kNowhere) found.push_back({index, transmitter});
      spread.undo();
    }
  }
  return found;
}

// Starts with a fence at every site and drops each one that can go, so every step is safe. Inner
// loops go first, which hoists fences out of them. Earlier sites go before later ones, which leaves
// each fence just ahead of a transmitter, where it serves the most loads.
std::vector<Site> choose_fences(const Graph& graph, std::vector<Site> allowed) {
  Spread spread(graph);
  for (const Site& site : allowed) spread.fence(site);
  for (size_t index = 0; index < graph.size(); ++index) {
    if (!graph[index].loads || graph[index].branches_on_its_load()) continue;
    spread.inject(index) == kNowhere ? spread.keep() : spread.undo();
  }
  const std::vector<int> depths = loop_depths(graph);
  std::ranges::sort(allowed, {}, [&](const Site& site) {
    return std::tuple(-depths[2 * site.node + site.after], site.node, site.after);
  });
  std::vector<Site> chosen;
  for (const Site& site : allowed) {
    if (!spread.try_without(site)) chosen.push_back(site);
    spread.keep();
  }
  return chosen;
}

}  // namespace seqct::fence
