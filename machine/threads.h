// The threads of a starting program. One runs at a time, until it waits, so every start is the
// same.
#pragma once

#include <deque>

#include "machine/machine.h"

namespace seqct {

class Threads {
 public:
  // Each carries out the system call of its name for the running thread, and returns its result.
  int64_t clone(Machine& machine, uint64_t flags, Address stack, Address parent_id,
                Address child_id, Address thread_base);
  int64_t futex(Machine& machine, Address word, int operation, uint32_t value, Address timeout);
  int64_t yield(Machine& machine);
  // Until Machine::clock has advanced so far, which it does only when no thread can run.
  int64_t sleep(Machine& machine, Cycle nanoseconds);
  // Returns false, and does nothing, if it is the only one.
  bool exit(Machine& machine);

 private:
  struct Thread {
    uint64_t id;
    Registers registers;
    uint64_t wakes_at = 0;
    Address futex = 0;
  };

  int64_t wait(Machine& machine, uint64_t until, Address futex);
  int64_t wake(Address futex, uint32_t most);
  void run_next(Machine& machine);

  std::deque<Thread> others_;
  std::map<uint64_t, Address> cleared_at_exit_;  // For whoever joins the thread.
  uint64_t last_id_ = 1;
};

inline constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

// Of the `timespec` at `address`. At most kNever.
uint64_t nanoseconds_at(const Memory& memory, Address address);

}  // namespace seqct
