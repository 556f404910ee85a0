// Answers a Gem5Backend. Each program runs in a fork of this process, which is rewound after each
// case. So every case starts from the very same state, and a crash or hang takes only one with it.
#pragma once

#include "gem5-cassandra/plugin/watcher.h"

namespace seqct {

// Returns when the other end of `socket` closes. gem5 must have started up, and run no cycle.
void serve(int socket, Cpu& cpu, const Caches& caches, bool false_dependencies);

}  // namespace seqct
