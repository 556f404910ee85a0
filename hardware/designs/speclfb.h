// Our model of SpecLFB (Cheng et al., USENIX Security 2024). A speculative load that misses is sent
// on, but its line stays in the line-fill buffer, and the load waits, until it is safe. Our
// choices: a hit leaves the replacement state alone until then, and a line gives up its MSHR when
// it arrives.
#pragma once

#include "hardware/designs/buffer.h"

namespace seqct {

class SpecLfb : public Defence {
 public:
  Answer access(const MemoryRequest& request) override {
    if (!request.reads_data()) return memory().access(request);
    if (!request.speculative) {
      const std::optional<Cycle> buffered = buffer_.take(request);
      if (!buffered) return memory().access(request);
      memory().install(request, *buffered);
      return {*buffered};
    }
    if (memory().holds(request)) return memory().peek(request);
    if (!buffer_.find(request)) {
      const Answer answer = memory().peek(request);
      if (!answer.done()) return answer;
      buffer_.add(request, answer.cycle, true);
    }
    return Answer::when_safe();
  }
  void become_safe(const MemoryRequest& request) override {
    if (request.reads_data()) memory().access(request);
  }
  void squash(Sequence first) override { buffer_.squash(first); }

 private:
  SpeculativeBuffer buffer_;
};

}  // namespace seqct
