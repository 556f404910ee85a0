// What the attacker has learnt about one call of the entry function, whatever the design.
#pragma once

#include "hardware/backend/start_state.h"

namespace seqct {

// An instruction that the attacker can make late, and one of the inputs that reach it.
struct Lever {
  Address pc;
  size_t input;
  std::vector<Address> others;  // What is late together with it.
};

// Beyond this, the fewest pairs that are tested cost more than their budget.
inline constexpr uint64_t kLongRun = 600'000;

struct Plan {
  Calls calls;
  // As in Program.
  std::vector<Repeat> skipped;
  uint64_t stop_after = ~uint64_t{0};
  bool is_sequel = false;          // An earlier plan has covered the start of this call.
  uint64_t instructions = 0;       // Of a run on the program's own public values.
  uint64_t instruction_limit = 0;  // For other values.
  // Between them they take every path that was found. Only their public parts matter.
  std::vector<Input> inputs;
  bool is_steered = false;  // Public inputs reach a branch or an address, so some may be invalid.
  std::vector<Lever> branches;
  std::vector<Lever> stores;  // Those that a load follows closely.
  // Where several stores hit one word: the last few of them and the load, which then reads what the
  // word held before those.
  std::vector<Lever> store_chains;
  std::vector<TrainedTarget> targets;  // Of its indirect branches, in start-up or on any input.
};

}  // namespace seqct
