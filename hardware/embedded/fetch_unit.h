// The fetch stage: lines of code, the gate, and the life of each branch from steering to training.
#pragma once

#include "hardware/embedded/memory_port.h"
#include "hardware/embedded/predictor.h"

namespace seqct {

struct BranchInFlight {
  Branch branch;
  Steering steering;
  Sequence sequence;
  Address next;    // Where fetch went.
  Address target;  // Where the Machine says that it goes.
  // From before it.
  Predictor::Directions directions;
  ReturnStack::Mark returns;
};

class FetchUnit {
 public:
  FetchUnit(const CoreConfig& config, Frontend& frontend, Window& window, MemoryPort& memory,
            Recorder& recorder);

  void reset(const Program& program, const Experiment& experiment);

  // Whether the instruction can be fetched in this cycle. If not, call again in a later one.
  bool reaches(const Instruction& instruction, Speculation speculation, Cycle now) {
    if (ready_ > now) return false;
    if (ready_ < now) ready_ = now, slots_ = 0;
    if (frontend_.enters_crypto(previous_->pc, instruction.pc()) &&
        !passes_gate(instruction.pc(), speculation, now)) {
      return false;
    }
    return (line_of(instruction.pc()) == line_ && line_of(instruction.next() - 1) == line_) ||
           has_lines(instruction, now);
  }
  void take(const InFlight& in_flight) {
    previous_ = &in_flight.instruction->branch;
    has_first_line_ = reached_gate_ = false;
    streaming_ = true;
    for (slots_ += in_flight.slots; slots_ >= config_.width; slots_ -= config_.width) ++ready_;
  }
  // For an address without code, of which fetch finds out by translating it.
  bool tries(Address pc, Cycle now);
  // Until the next squash.
  void stop() { ready_ = kNever; }
  // The next cycle in which it may have something to do, unless another stage wakes it.
  Cycle wakes_after(Cycle now) const { return ready_ > now ? ready_ : kNever; }

  BranchInFlight& branch_of(const InFlight& in_flight) { return branches_[in_flight.branch]; }
  uint64_t branch_count() const { return branches_.tail(); }
  // For the youngest instruction.
  void steer(Address target, Cycle now);
  // The branch has executed, and its result is known at `done`. Returns whether fetch was right.
  bool resolve(InFlight& in_flight, Cycle done);
  void commit(Cycle now);
  // Forgets the instructions from `first` on, which must still be in the window.
  void drop_from(Sequence first);
  // After that, for the mispredicted branch that is now the youngest.
  void correct();
  void restart(Cycle cycle);

  uint64_t predictor_lookups() const { return lookups_; }

 private:
  bool passes_gate(Address pc, Speculation speculation, Cycle now);
  bool has_lines(const Instruction& instruction, Cycle now);
  void follow(const BranchInFlight& in_flight);
  void redirect(Cycle cycle) { ready_ = cycle, slots_ = 0; }

  const CoreConfig& config_;
  Frontend& frontend_;
  Window& window_;
  MemoryPort& memory_;
  Recorder& recorder_;
  Predictor predictor_;
  Coverage* coverage_ = nullptr;

  Ring<BranchInFlight> branches_;
  Predictor::History history_;
  const Branch* previous_ = nullptr;
  Cycle ready_ = 0;
  uint32_t slots_ = 0;  // Used in that cycle.
  // As on gem5, fetch holds one line, and asks for the next when it is done with that.
  Address line_ = 0;
  bool streaming_ = false;  // It has fetched something since the latest squash.
  // How far it has got with the next instruction.
  bool reached_gate_ = false, translated_ = false, has_first_line_ = false;
  uint64_t lookups_ = 0;
};

}  // namespace seqct
