// The embedded out-of-order core's timing, in cycle order. `cycle` is the list of its stages.
#pragma once

#include "hardware/embedded/fetch_unit.h"
#include "hardware/embedded/load_store_unit.h"
#include "hardware/embedded/paths.h"
#include "hardware/embedded/units.h"

namespace seqct {

class Pipeline {
 public:
  Pipeline(const CoreConfig& config, Frontend& frontend, const Machine& machine, Paths& paths,
           Recorder& recorder);

  // The arguments must outlive the run. `defence` may be null.
  void reset(const Experiment& experiment, Defence* defence);

  // Goes to the next cycle in which anything happens, and runs every stage but fetch. Fetch comes
  // last in a cycle, and is driven by the Machine, through the next two.
  void cycle();
  bool can_fetch(const Instruction& instruction) {
    if (waiting_slots_ >= front_end_slots_) return false;
    if (defence_) release_safe();
    recorder_.attribute(instruction.pc(), paths_.speculation());
    recorder_.number(numbered_ + 1);
    return fetch_.reaches(instruction, paths_.speculation(), now_);
  }
  InFlight& fetch(const Instruction& instruction);
  // For an address without code.
  bool tries_to_fetch(Address pc) {
    if (defence_) release_safe();
    recorder_.attribute(pc, paths_.speculation());
    recorder_.number(0);
    return waiting_slots_ < front_end_slots_ && fetch_.tries(pc, now_);
  }

  // Throws away the instructions from `first` on. Returns the cycle from which fetch may go on.
  Cycle drop_from(Sequence first);
  // Gives the number by which a Follower knows the Machine's next step.
  uint64_t next_number() { return ++numbered_; }
  bool blocks_unit(const Instruction& instruction);

  Cycle now() const { return now_; }
  Window& window() { return window_; }
  FetchUnit& fetch_unit() { return fetch_; }
  LoadStoreUnit& load_store_unit() { return load_store_; }
  Hierarchy& hierarchy() { return memory_.hierarchy(); }
  Counters counters() const;
  std::vector<Passage> take_passages() { return std::move(passages_); }

 private:
  struct Squash {
    Cycle cycle;
    Paths::Kind kind;
    Sequence sequence;
    Sequence store = 0;  // That was bypassed.
  };
  // What dispatched instructions hold until they commit.
  struct Held {
    uint32_t loads = 0, integer_registers = 0, vector_registers = 0;
  };

  // The stages.
  void squash();
  void release_safe();
  void commit();
  void issue();
  void dispatch();

  Cycle next_cycle() const;
  void schedule(const Squash& squash);
  void carry_out(const Squash& squash);
  void log(const InFlight& in_flight, bool committed);
  void count_activity(const InFlight& in_flight, bool committed);

  bool takes(Units& units, Cycle busy, MicroOpId id, InFlight& in_flight);
  bool is_answered(Answer answer, MicroOpId id, InFlight& in_flight);
  void compute(MicroOpId id, MicroOp& op, InFlight& in_flight);
  void load(MicroOpId id, MicroOp& op, InFlight& in_flight);
  void locate_store(MicroOpId id, MicroOp& op, InFlight& in_flight);
  void execute_store(MicroOp& op, InFlight& in_flight);
  void note_issue(InFlight& in_flight, Sequence sequence);
  void note_held(Coverage::Hold hold, const InFlight& in_flight);
  Units& units_for(const Instruction& instruction);

  Cycle room_at(InFlight& in_flight);
  void hold(const Instruction& instruction, int count);
  void rename(InFlight& in_flight, Sequence sequence);

  const CoreConfig& config_;
  Frontend& frontend_;
  const Machine& machine_;
  Paths& paths_;
  Recorder& recorder_;
  const uint32_t front_end_slots_;
  Window window_;
  Dataflow dataflow_;
  MemoryPort memory_;
  FetchUnit fetch_;
  LoadStoreUnit load_store_;
  Units integer_, multiplier_, divider_, vector_, floating_, load_ports_, store_ports_;

  const Experiment* experiment_ = nullptr;
  Defence* defence_ = nullptr;
  Cycle now_ = 0;
  Cycle commit_wakes_ = kNever, dispatch_wakes_ = kNever, squash_wakes_ = kNever;
  Sequence dispatched_ = 0;     // The oldest instruction that has not been.
  uint32_t waiting_slots_ = 0;  // Of those between fetch and dispatch.
  Held held_;
  bool squash_was_slow_ = false;  // The design has kept the next instruction from being fetched.
  // Micro-operations that only take up room (Instruction::helpers). They use spare integer units.
  uint64_t helpers_ = 0;
  std::vector<Squash> squashes_;
  std::vector<MicroOpId> unsafe_;  // Operations that wait for their guard to be safe.
  // gem5 keeps a product in one register, and merges each byte of a `rep` with the one before.
  MicroOpId product_ = 0, repeated_ = 0;
  uint64_t numbered_ = 0;
  Counters counters_;
  std::vector<Passage> passages_;
};

}  // namespace seqct
