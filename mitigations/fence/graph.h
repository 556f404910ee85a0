// The instructions of a binary, and which can follow which.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "mitigations/fence/transfer.h"

namespace seqct::fence {

struct Code {
  std::map<uint64_t, std::vector<uint8_t>> sections;  // By address.
  std::vector<uint64_t> roots;                        // Where instructions are known to start.
  // Branch displacements whose symbol the linker may bind to some other definition.
  std::set<uint64_t> replaceable;
  // Whether what follows a jump or return is code too, even if nothing is seen to reach it.
  bool sweep = false;

  // Empty outside every section.
  std::span<const uint8_t> from(uint64_t address) const;
};

inline constexpr size_t kNowhere = -1;

struct Node : Transfer {
  size_t following = kNowhere;  // The node at `next()`.
  size_t taken = kNowhere;      // The node at `target`.
  bool escapes = false;         // Control may pass from here to code that is not in the graph.
};

// Sorted by address.
using Graph = std::vector<Node>;

Graph graph_of(const Code& code);

size_t find(const Graph& graph, uint64_t address);

}  // namespace seqct::fence
