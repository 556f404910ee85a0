#include "mitigations/fence/injection.h"

#include <algorithm>
#include <deque>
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

  // Spreads the value that `node` loads. Returns false if it reaches a transmitter.
  bool inject(size_t node) {
    arrive({node, true}, graph_[node].writes);
    return settle();
  }

  // Removes the fence, unless that lets a value reach a transmitter.
  bool try_without(Site site) {
    fenced_[number(site)] = false;
    pending_.push_back(site);
    if (settle()) return true;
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

  bool settle() {
    while (!pending_.empty()) {
      const Site site = pending_.back();
      pending_.pop_back();
      if (!fenced_[number(site)] && !pass(site, injected_[number(site)])) {
        pending_.clear();
        return false;
      }
    }
    return true;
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
  for (size_t index = graph.size(); index-- > 0;) {
    const Node& node = graph[index];
    if (node.is_call() || node.taken > index || last_of_loop.contains(node.taken)) continue;
    if (reaches(graph, node.taken, index)) last_of_loop[node.taken] = index;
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

// Works back from the transmitters, so each register passes each instruction once, however many
// loads there are. It shares no search with `choose_fences`, whose result it has to judge.
std::vector<Exposure> exposures(const Graph& graph) {
  struct Danger {
    Site site;
    Registers registers;
    size_t transmitter;
  };
  std::deque<Danger> pending;
  std::vector<std::vector<Site>> ways_in(graph.size());
  std::vector<size_t> transmitters(graph.size(), kNowhere);
  for (size_t index = 0; index < graph.size(); ++index) {
    const Node& node = graph[index];
    if (node.branches_on_its_load()) transmitters[index] = index;
    if (node.taken != kNowhere) ways_in[node.taken].push_back({index, false});
    if (node.following != kNowhere) ways_in[node.following].push_back({index, true});
  }
  std::vector<Registers> known(graph.size());
  const auto add = [&](size_t node, Registers registers, size_t transmitter) {
    if (!(registers &= ~known[node])) return;
    known[node] |= registers;
    for (const Site& way : ways_in[node]) pending.push_back({way, registers, transmitter});
  };
  for (size_t index = 0; index < graph.size(); ++index) {
    add(index, graph[index].escapes ? kEverything : graph[index].sends, index);
    if (graph[index].following == kNowhere) pending.push_back({{index, true}, kEverything, index});
  }
  for (; !pending.empty(); pending.pop_front()) {
    const auto [site, registers, transmitter] = pending.front();
    const Node& node = graph[site.node];
    if (site.after && node.loads && node.writes & registers &&
        transmitters[site.node] == kNowhere) {
      transmitters[site.node] = transmitter;
    }
    if (!site.after || node.falls_through()) add(site.node, node.origins(registers), transmitter);
  }
  std::vector<Exposure> found;
  for (size_t index = 0; index < graph.size(); ++index) {
    if (transmitters[index] != kNowhere) found.push_back({index, transmitters[index]});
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
    spread.inject(index) ? spread.keep() : spread.undo();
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
