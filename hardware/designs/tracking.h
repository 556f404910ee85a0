// Taint tracking in hardware, as STT, SPT and ProSpeCT do it. Each register and each byte of memory
// names an instruction, and its value counts as public once that one is safe.
#pragma once

#include <tsl/robin_map.h>

#include <deque>

#include "hardware/defence/defence.h"
#include "machine/random.h"

namespace seqct {

class Tracking : public Defence {
 public:
  void start(const Program& program) override;
  Sequence guard(const Fetched& fetched) override;
  void mark(Range range, bool secret) override { write(range, secret ? kAlwaysTainted : 0); }
  void squash(Sequence first) override;

 protected:
  static constexpr Sequence kAlwaysTainted = ~Sequence{0};

  // Whether data that the run has not written is tainted.
  virtual bool starts_tainted(const Slot* slot) const = 0;
  // Returns the guard of the instruction `self`, and passes its taint on.
  virtual Sequence track(const Step& step, Sequence self) = 0;

  Sequence public_at(RegisterSet registers) const;
  Sequence loaded_public_at(const Step& step) const;
  // From the instruction's sources to its destinations.
  void propagate(const Step& step, Sequence self);
  void write_registers(const Instruction& instruction, Sequence public_at);
  void write_register(int reg, Sequence public_at);

 private:
  using Word = std::array<Sequence, 8>;

  // Until every older store may use its address, a load's taint is unknown. It would otherwise tell
  // whether a store at a secret address had overwritten the load's bytes.
  static constexpr int kStoresLocated = kRegisterCount;
  // An SSE instruction leaves all but 16 bytes of a vector register alone, so the rest is apart.
  static constexpr int upper_part_of(int reg) { return kStoresLocated + 1 + reg - kFirstVector; }
  static constexpr RegisterSet kSseRegisters = set_of(kCarryFlag) - set_of(kFirstVector);

  template <typename Value>
  struct Undo {
    Sequence writer;
    Address where;
    Value before;
  };

  Word word_at(Address address) const;
  void write(Range range, Sequence public_at);

  std::span<const Slot> slots_;
  std::array<Sequence, kRegisterCount + 1 + std::popcount(kSseRegisters)> registers_;
  tsl::robin_map<Address, Word, Scramble> memory_;
  Sequence latest_ = 0;
  std::deque<Undo<Sequence>> register_undo_;
  std::deque<Undo<Word>> memory_undo_;
};

}  // namespace seqct
