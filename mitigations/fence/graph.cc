#include "mitigations/fence/graph.h"

#include <algorithm>
#include <unordered_set>

namespace seqct::fence {

std::span<const uint8_t> Code::from(uint64_t address) const {
  auto section = sections.upper_bound(address);
  if (section == sections.begin()) return {};
  const auto& [begin, bytes] = *--section;
  return std::span(bytes).subspan(std::min<uint64_t>(address - begin, bytes.size()));
}

size_t find(const Graph& graph, uint64_t address) {
  const auto node = std::ranges::lower_bound(graph, address, {}, &Node::address);
  return node != graph.end() && node->address == address ? node - graph.begin() : kNowhere;
}

Graph graph_of(const Code& code) {
  Graph graph;
  std::unordered_set<uint64_t> seen;
  for (std::vector<uint64_t> pending = code.roots; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    const auto bytes = code.from(address);
    if (bytes.empty() || !seen.insert(address).second) continue;
    const Node& node = graph.emplace_back(Node{decode(bytes, address)});
    if (node.target) pending.push_back(*node.target);
    if (code.sweep || node.falls_through() || node.is_call()) pending.push_back(node.next());
  }
  std::ranges::sort(graph, {}, &Node::address);
  for (Node& node : graph) {
    node.following = find(graph, node.next());
    if (node.target) {
      node.taken = find(graph, *node.target);
      node.escapes = node.taken == kNowhere || code.replaceable.contains(node.next() - 4);
    } else {
      node.escapes = !node.falls_through() && node.kind != Kind::kStop;
    }
  }
  return graph;
}

}  // namespace seqct::fence
