// How often each branch had run when each fork was first reached. A fork keeps only the difference
// from the fork before it, so memory grows with the profile and not with forks times branches.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "machine/types.h"

namespace seqct {

class ForkTree {
 public:
  using Counts = std::vector<std::pair<size_t, int64_t>>;  // By a branch's number. The rest are 0.

  // A run begins.
  void restart() { current_ = 0; }
  // The run reaches the fork at `pc`, having run `stretch` since the last one. Returns how far each
  // branch then is from where it stood at the first visit, beyond the drifts already returned.
  Counts visit(Address pc, Counts stretch);

 private:
  struct Node {
    size_t parent;  // Always an earlier node.
    Counts stretch;
  };

  std::vector<Node> nodes_{1};
  std::unordered_map<Address, size_t> by_pc_;
  std::unordered_set<uint64_t> seen_;  // Digests of a stretch with its two forks.
  size_t current_ = 0;
};

}  // namespace seqct
