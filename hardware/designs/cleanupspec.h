// Our model of CleanupSpec (Saileshwar and Qureshi, MICRO 2019). Speculative misses fill the
// caches. A squash removes those lines and restores their victims, and fetch waits for that. Our
// choices: a store asks for its line as soon as it has its address; and where the paper has random
// replacement in the L1 and a randomised L2, a speculative hit here leaves the replacement state
// alone, and victims are restored at every level.
#pragma once

#include <vector>

#include "hardware/defence/defence.h"

namespace seqct {

class CleanupSpec : public Defence {
 public:
  Answer access(const MemoryRequest& request) override {
    if (!request.is_data()) return memory().access(request);
    MemoryRequest read = request;
    if (read.kind == MemoryRequest::Kind::kStoreAddress) read.kind = MemoryRequest::Kind::kPrefetch;
    if (!request.speculative) return keep(request), memory().access(read);
    if (memory().holds(read)) return memory().peek(read);
    const Answer answer = memory().access(read);
    if (!is_recorded(request)) return answer;
    for (const CacheFill& fill : memory().fills()) effects_.push_back({request.sequence, fill});
    return answer;
  }

  void become_safe(const MemoryRequest& request) override {
    if (request.is_data()) access(request);
    std::erase_if(effects_, [&](const Effect& each) { return each.sequence <= request.sequence; });
  }

  Cycle cancel(const MemoryRequest& request) override {
    busy_until_ = std::max(busy_until_, request.now);
    for (size_t i = effects_.size(); request.is_data() && i--;) {
      if (effects_[i].sequence != request.sequence || effects_[i].fill.line != request.line)
        continue;
      busy_until_ += memory().undo(effects_[i].fill, request.now);
      effects_.erase(effects_.begin() + i);
    }
    return busy_until_;
  }

 protected:
  virtual bool is_recorded(const MemoryRequest& /*request*/) const { return true; }
  // The right path uses this line, so it stays, whoever brought it.
  virtual void keep(const MemoryRequest& request) {
    std::erase_if(effects_, [&](const Effect& each) { return each.fill.line == request.line; });
  }

 private:
  struct Effect {
    Sequence sequence;
    CacheFill fill;
  };

  std::vector<Effect> effects_;
  Cycle busy_until_ = 0;
};

}  // namespace seqct
