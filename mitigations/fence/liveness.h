// Which general registers a replacement sequence may overwrite.
//
// The calling convention alone does not say: gcc's -fipa-ra keeps values in caller-saved registers
// across calls to functions that it has seen leave them alone.
#pragma once

#include "mitigations/fence/graph.h"

namespace seqct::fence {

// For each indirect jump, by address, the places where it may land. One that is outside the graph
// stands for a tail call.
using JumpTargets = std::map<uint64_t, std::vector<uint64_t>>;

// For each node, the registers that may be read after it, before being written.
// For a call, that is after the callee has returned.
std::vector<Registers> live_after(const Graph& graph, const JumpTargets& targets);

}  // namespace seqct::fence
