// The hooks for a design that holds instructions back or changes the memory system. Each default
// is what the baseline does. Only the embedded core has them, and it makes a new object for each
// run.
//
// An instruction is safe once every older predicted branch has resolved, and every older store that
// a load may bypass has executed.
#pragma once

#include "hardware/defence/memory_system.h"
#include "machine/program.h"
#include "machine/step.h"

namespace seqct {

// An instruction that enters the pipeline, on any path.
struct Fetched {
  const Step& step;
  Sequence sequence;
  Sequence oldest;   // Of those in flight. Older ones have committed.
  bool blocks_unit;  // It will run on a unit that is not pipelined.
};

class Defence {
 public:
  virtual ~Defence() = default;

  void attach(MemorySystem& memory) { memory_ = &memory; }
  virtual void start(const Program& /*program*/) {}

  // Called in the order of fetch. Returns the instruction that must be safe before this one issues,
  // which is itself or an older one, or 0 for none.
  virtual Sequence guard(const Fetched& /*fetched*/) { return 0; }
  // The program has marked memory as secret, or as public.
  virtual void mark(Range /*range*/, bool /*secret*/) {}
  // Instructions from `first` on are gone.
  virtual void squash(Sequence /*first*/) {}

  // Every request goes through this, in cycle order.
  virtual Answer access(const MemoryRequest& request) { return memory().access(request); }
  // One of these two follows each speculative request that was done, with `now` brought up to date.
  virtual void become_safe(const MemoryRequest& /*request*/) {}
  // The latest is cancelled first. Returns the cycle from which fetch may go on.
  virtual Cycle cancel(const MemoryRequest& request) { return request.now; }
  // A number whose low bits choose the set for a line, in a randomised or partitioned cache.
  virtual uint64_t index_of(Level /*level*/, Address line) { return line / kLineSize; }
  // Whether a load that bypassed a store on a wrong path trains the memory dependence predictor.
  virtual bool learns_on_wrong_paths() const { return true; }

 protected:
  MemorySystem& memory() { return *memory_; }

 private:
  MemorySystem* memory_ = nullptr;
};

}  // namespace seqct
