// Which general registers a replacement sequence may overwrite.
//
// The calling convention alone does not say: gcc's -fipa-ra keeps values in caller-saved registers
// across calls to functions that it has seen leave them alone, even if it calls them through a
// register or memory.
#pragma once

#include "mitigations/fence/graph.h"

namespace seqct::fence {

// For each indirect jump, by address, the places where it may land. One that is outside the graph
// stands for a tail call.
using JumpTargets = std::map<uint64_t, std::vector<uint64_t>>;

struct Landings {
  JumpTargets jumps;
  std::vector<uint64_t> callees;  // Functions that an indirect call, or code outside, may run.
  std::vector<uint64_t> taken;    // Those of them whose caller can know what they read.
};

// The registers that may be read before being written.
struct Live {
  Registers before;
  Registers after;  // For a call, after the callee has returned.
};

// For each node.
std::vector<Live> liveness(const Graph& graph, const Landings& landings);

}  // namespace seqct::fence
