// Our model of InvisiSpec (Yan et al., MICRO 2018). A speculative load reads into a private buffer,
// and is exposed to the caches once it is safe. Its miss holds an MSHR meanwhile, a miss in the
// data TLB waits until then, and fetch is not protected. Our choices: with one core nothing needs
// validating, and an exposure takes its data from the buffer.
#pragma once

#include "hardware/designs/buffer.h"

namespace seqct {

class InvisiSpec : public Defence {
 public:
  Answer access(const MemoryRequest& request) override {
    if (request.speculative && is_data_translation(request)) {
      return memory().holds(request) ? memory().peek(request) : Answer::when_safe();
    }
    if (!request.speculative || !request.reads_data()) return memory().access(request);
    const std::optional<Cycle> buffered = buffer_.find(request);
    const Answer answer = buffered ? Answer{*buffered} : memory().peek(request);
    if (answer.done()) buffer_.add(request, answer.cycle, false);
    return answer;
  }
  void become_safe(const MemoryRequest& request) override {
    if (is_data_translation(request)) memory().access(request);
    if (request.reads_data()) memory().install(request, buffer_.take(request).value());
  }
  void squash(Sequence first) override { buffer_.squash(first); }

 private:
  static bool is_data_translation(const MemoryRequest& request) {
    return request.kind == MemoryRequest::Kind::kDataTranslation;
  }

  SpeculativeBuffer buffer_;
};

}  // namespace seqct
