// Taint tracking in hardware, as SPT and ProSpeCT do it: for each register and each byte of memory,
// the cycle from which its value counts as public.
#pragma once

#include <tsl/robin_map.h>

#include "hardware/defence/issue_rules.h"
#include "machine/random.h"

namespace seqct {

class Tracking : public IssueRules {
 public:
  void reset(const Program& program) override;
  void mark(Range range, bool secret) override { write(range, secret ? kNever : 0); }
  void checkpoint() override {
    checkpoints_.push_back({registers_, stores_located_, undo_.size()});
  }
  void rollback() override;

 protected:
  // Whether data that the run has not written is tainted.
  virtual bool starts_tainted(const Slot* slot) const = 0;

  Cycle public_at(RegisterSet registers) const;
  Cycle loaded_public_at(const Step& step) const;
  // Passes taint from the instruction's sources to its destinations.
  void propagate(const Step& step, Cycle safe);

  std::array<Cycle, kRegisterCount> registers_;

 private:
  using Word = std::array<Cycle, 8>;

  struct Checkpoint {
    std::array<Cycle, kRegisterCount> registers;
    Cycle stores_located;
    size_t undo_size;
  };

  Word word_at(Address address) const;
  void write(Range range, Cycle public_at);

  std::span<const Slot> slots_;
  tsl::robin_map<Address, Word, Scramble> memory_;
  std::vector<std::pair<Address, Word>> undo_;
  std::vector<Checkpoint> checkpoints_;
  // Until every older store may use its address, a load's taint is unknown. It would otherwise tell
  // whether a store at a secret address had overwritten the load's bytes.
  Cycle stores_located_ = 0;
};

}  // namespace seqct
