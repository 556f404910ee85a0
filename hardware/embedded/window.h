// The instructions in flight, from fetch to commit.
#pragma once

#include "hardware/backend/observer.h"
#include "hardware/backend/passage.h"
#include "hardware/embedded/dataflow.h"
#include "machine/operands.h"

namespace seqct {

struct InFlight {
  const Instruction* instruction;

  // What the Machine found. It is written again if an older load turns out to read a stale value,
  // so no stage may act on it before the instruction has the operands that it comes from.
  Speculation speculation;
  uint64_t number;  // As the Follower knows it.
  uint16_t depth;   // Of wrong paths.
  bool faults;
  bool has_source;  // A store in flight holds some of what it loads.
  bool may_bypass;  // That store has not executed, and the Machine can come back here.

  bool bypassed;     // The Machine has gone back for it, so it has to be squashed.
  uint8_t slots;     // Its share of the pipeline's width.
  uint8_t injected;  // One more than the index of the access that returns the attacker's value.
  bool counted;      // In the coverage.
  Resource held_at_dispatch, held_at_issue;
  // How far its accesses have got, in pages and then in lines, and when those lines arrive.
  uint8_t pages_done, lines_done;
  uint16_t trap;  // An interrupt or a fault squashes it this long after it becomes the oldest.
  Cycle loaded;

  Cycle fetched, dispatched, issued;
  Cycle read_at;  // When its load took its value.
  // Until then it can have younger instructions squashed, as a branch and as a store.
  Cycle settles, store_settles;
  Sequence guard;
  // Where its share of each other queue begins.
  uint64_t branch, store;
  MicroOpId first_op, end_op;
  uint64_t first_edge, end_edge;
  // Its set in the memory dependence predictor, and the store that it therefore waits for.
  uint16_t store_set;
  uint64_t predicted_store;
  Address
      overtaken;  // The overlapping store that its load ran ahead of, which the predictor learns.

  Cycle settled_at() const { return std::max(settles, store_settles); }
};

class Window : public Ring<InFlight> {
 public:
  // What only some instructions have is kept apart, so that the rest never touch it.
  struct Details {
    decltype(Step::accesses) accesses;
    Operands operands;
  };

  Window(size_t capacity, Recorder& recorder)
      : Ring(capacity), details_(capacity), recorder_(recorder) {}

  Details& details_of(Sequence sequence) { return details_[sequence]; }
  // The events that follow are this instruction's.
  void attribute(const InFlight& in_flight) {
    recorder_.attribute(in_flight.instruction->pc(), in_flight.speculation);
    recorder_.number(in_flight.number);
  }

 private:
  Ring<Details> details_;
  Recorder& recorder_;
};

}  // namespace seqct
