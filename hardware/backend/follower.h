// Lets the tester follow a run on the embedded core, wrong paths included. It only listens: neither
// the core nor a design may act on what it knows.
#pragma once

#include "hardware/backend/event.h"
#include "machine/step.h"

namespace seqct {

class Follower {
 public:
  virtual ~Follower() = default;

  // A run begins, or begins again.
  virtual void start() = 0;
  // The Machine is about to execute `step`. Numbers rise with each call, on any path.
  virtual void step(const Step& step, uint64_t number, Speculation speculation) = 0;
  // Just before such a call: its load gets what `range` held before the store at `store` ran.
  virtual void bypassed(Range range, Address store) = 0;
  // These mirror the Machine's.
  virtual void checkpoint() = 0;
  virtual void rollback() = 0;
  // What the instruction with this number did to the core. It may come before or after its step.
  virtual void event(const Event& event, uint64_t number) = 0;
};

}  // namespace seqct
