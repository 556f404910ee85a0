// Our model of InvisiSpec (Yan et al., MICRO 2018). A speculative load reads into a private buffer,
// and is exposed to the caches once it is safe. Its miss holds an MSHR meanwhile, and fetch is not
// protected. Our choices: with one core nothing needs validating, an exposure takes its data from
// the buffer, and the TLB is left as it is.
#pragma once

#include "hardware/designs/buffer.h"

namespace seqct {

class InvisiSpec : public Defence {
 public:
  Answer access(const MemoryRequest& request) override {
    if (!request.speculative || !request.reads_data()) return memory().access(request);
    const std::optional<Cycle> buffered = buffer_.find(request);
    const Answer answer = buffered ? Answer{*buffered} : memory().peek(request);
    if (answer.done()) buffer_.add(request, answer.cycle, false);
    return answer;
  }
  void become_safe(const MemoryRequest& request) override {
    if (request.reads_data()) memory().install(request, buffer_.take(request).value());
  }
  void squash(Sequence first) override { buffer_.squash(first); }

 private:
  SpeculativeBuffer buffer_;
};

}  // namespace seqct
