// Our model of GhostMinion (Ainsworth, MICRO 2021). Speculative loads, fetches and translations go
// to a minion beside each cache and TLB, and no instruction's timing depends on a younger one: it
// reads only what older ones brought, it takes an MSHR from a younger one, and predictors learn
// nothing from wrong paths. Our choices: the minions never overflow, a miss that loses its MSHR is
// not charged for starting again, and a unit that is not pipelined takes only safe instructions,
// where the paper lets speculative ones use it in program order.
#pragma once

#include "hardware/designs/buffer.h"

namespace seqct {

class GhostMinion : public Defence {
 public:
  Sequence guard(const Fetched& fetched) override {
    return fetched.blocks_unit ? fetched.sequence : 0;
  }

  Answer access(const MemoryRequest& request) override {
    if (!request.speculative || request.kind == MemoryRequest::Kind::kStoreAddress) {
      return memory().access(request);
    }
    const std::optional<Cycle> ghost = minion_.find(request);
    const bool misses = !ghost && request.is_data() && !memory().holds(request);
    const Answer answer =
        misses ? miss(request) : Answer{ghost.value_or(memory().arrival(request))};
    if (answer.done()) minion_.add(request, answer.cycle, misses);
    return answer;
  }

  void become_safe(const MemoryRequest& request) override {
    if (request.kind == MemoryRequest::Kind::kStoreAddress) return;
    memory().install(request, minion_.take(request).value());
  }
  void squash(Sequence first) override { minion_.squash(first); }
  bool learns_on_wrong_paths() const override { return false; }

 protected:
  // It competes for an MSHR with older misses only.
  virtual Answer miss(const MemoryRequest& request) {
    size_t older = 0;
    Cycle soonest = kNever;
    for (const auto& [other, ready, missed] : minion_.entries()) {
      if (!missed || other.sequence > request.sequence || ready <= request.now) continue;
      ++older, soonest = std::min(soonest, ready);
    }
    if (older < memory().free_mshrs(request.now)) return {memory().arrival(request)};
    return older ? Answer{soonest, Answer::Kind::kNoMshr} : memory().peek(request);
  }

 private:
  SpeculativeBuffer minion_;
};

}  // namespace seqct
