#include "hardware/traces/fork_tree.h"

#include <map>
#include <utility>

#include "machine/random.h"

namespace seqct {

ForkTree::Counts ForkTree::visit(Address pc, Counts stretch) {
  const auto [entry, is_new] = by_pc_.try_emplace(pc, nodes_.size());
  size_t to = entry->second, from = std::exchange(current_, to);
  uint64_t digest = combine(from, to);
  for (const auto& [branch, count] : stretch) digest = combine(combine(digest, branch), count);
  if (!seen_.insert(digest).second) return {};
  if (is_new) return nodes_.push_back({from, std::move(stretch)}), Counts{};

  std::map<size_t, int64_t> drift(stretch.begin(), stretch.end());
  while (from != to) {  // Up to where their paths from the start part.
    size_t& later = from > to ? from : to;
    for (const auto& [branch, count] : nodes_[later].stretch)
      drift[branch] += from > to ? count : -count;
    later = nodes_[later].parent;
  }
  return {drift.begin(), drift.end()};
}

}  // namespace seqct
