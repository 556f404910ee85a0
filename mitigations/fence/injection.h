// Follows injected values from loads to transmitters. Hardening and verifying both rest on this.
//
// Every load is a source, so a value that passes through memory is caught where it is loaded
// again. Direct calls are followed. Wherever control goes somewhere unknown, returns included, any
// injected register counts as sent; so code that is reached in such a way starts with none.
#pragma once

#include "mitigations/fence/graph.h"

namespace seqct::fence {

struct Exposure {
  size_t load;
  size_t transmitter;  // The load itself, if it branches on what it loads.
};

// Every load whose value can reach a transmitter before a fence.
std::vector<Exposure> exposures(const Graph& graph);

// A place for a fence. One that is after an instruction is on its fall-through path alone.
struct Site {
  size_t node;
  bool after;
};

// Enough of `allowed` to protect every load that they can protect, with none to spare.
std::vector<Site> choose_fences(const Graph& graph, std::vector<Site> allowed);

}  // namespace seqct::fence
