// Answers a Gem5Backend. Each program, and then each case, runs in a fork of this process, so that
// every case starts from the very same state and a crash or hang takes nothing else with it.
#pragma once

#include "gem5-cassandra/plugin/watcher.h"

namespace seqct {

// Returns when the other end of `socket` closes. gem5 must have started up, and run no cycle.
void serve(int socket, Cpu& cpu, const Caches& caches);

}  // namespace seqct
