// A run of the core depends on its input only through what the Machine tells it: each instruction's
// address, accesses and variable-time operands, and where each branch goes, on every path. This
// keeps those, with the wrong paths that the core took. Another input then runs down the same paths
// on the Machine alone. If the Machine tells the same story, the core would do the same in every
// cycle.
//
// Whatever else makes the core depend on data must be added to `describe`, or call `give_up`.
#pragma once

#include "hardware/backend/backend.h"
#include "machine/machine.h"

namespace seqct {

class Recording {
 public:
  explicit Recording(Machine& machine) : machine_(machine) {}

  // Forgets the last run, and asks for the next.
  void request() { state_ = State::kRequested; }

  // For the core, in the order of one run. `start` returns whether that is to be recorded.
  bool start(const Input& input, const Coverage* coverage);
  void step(const Step& step);
  void branched(Address target);
  void dead_end(Address pc);
  void ending();
  void checkpoint() { moves_.push_back({story_.size(), Move::kCheckpoint}); }
  void rollback(size_t depth) { moves_.push_back({story_.size(), Move::kRollback, depth}); }
  void jump(Address pc) { moves_.push_back({story_.size(), Move::kJump, pc}); }
  void give_up() { state_ = State::kOfNoUse; }
  void finish(const HardwareRun& run, const Coverage* coverage);

  // What the core would return and add to `coverage`, in the same experiment, unless `input` tells
  // another story.
  std::optional<HardwareRun> repeat(const Input& input, Coverage* coverage);

 private:
  enum class State : uint8_t { kRequested, kRecording, kRecorded, kOfNoUse };

  // What the core did to the Machine, once it had heard this much of the story.
  struct Move {
    size_t heard;
    enum { kCheckpoint, kRollback, kJump } kind;
    uint64_t to = 0;
  };
  class Repeater;

  Machine& machine_;
  State state_ = State::kOfNoUse;
  std::vector<uint64_t> story_;
  std::vector<Move> moves_;
  HardwareRun run_;
  Coverage::Counts coverage_before_;
  std::vector<std::pair<size_t, uint64_t>> coverage_added_;
};

}  // namespace seqct
