// Our model of delay-on-miss (Sakalis et al., ISCA 2019), without its value prediction. A
// speculative load may hit in the L1, where it leaves the replacement state alone until it is safe.
// One that misses waits.
#pragma once

#include "hardware/defence/defence.h"

namespace seqct {

class DelayOnMiss : public Defence {
 public:
  Answer access(const MemoryRequest& request) override {
    if (!request.speculative || !request.reads_data()) return memory().access(request);
    return memory().holds(request) ? memory().peek(request) : Answer::when_safe();
  }
  void become_safe(const MemoryRequest& request) override {
    if (request.reads_data()) memory().access(request);
  }
};

}  // namespace seqct
