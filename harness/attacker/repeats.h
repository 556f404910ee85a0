// Finds the stretches of a long run that only repeat what it has done: the middle of its loops.
#pragma once

#include <tsl/robin_map.h>

#include "machine/machine.h"
#include "machine/random.h"

namespace seqct {

class Repeats {
 public:
  explicit Repeats(const Machine& machine) : machine_(machine) {}

  // Returns whether the edge is new within these callers.
  bool branched(const Branch& branch, Address target);
  // Something else that is new has happened.
  void interrupt();
  std::vector<Repeat> finish() { return interrupt(), std::move(found_); }

 private:
  const Machine& machine_;
  std::vector<uint64_t> callers_{0};  // A digest of them for each depth.
  // When each edge was first taken in the current quiet, or else some earlier time.
  tsl::robin_map<uint64_t, uint64_t> edges_;
  uint64_t quiet_since_ = 0;
  // The longest so far, and as it was at the last two ticks. What ends before those is far enough
  // from whatever comes next.
  Repeat longest_, at_last_tick_, settled_;
  uint64_t last_tick_ = 0;
  std::vector<Repeat> found_;
};

}  // namespace seqct
