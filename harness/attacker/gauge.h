// Reads one value out of a run, for the solver to steer.
#pragma once

#include <tsl/robin_map.h>

#include "machine/machine.h"

namespace seqct {

// One execution of an instruction.
struct Site {
  Address pc = 0;
  uint32_t occurrence = 0;

  auto operator<=>(const Site&) const = default;
};

class Occurrences {
 public:
  void clear() { counts_.clear(); }
  Site next(Address pc) { return {pc, counts_[pc]++}; }

 private:
  tsl::robin_map<Address, uint32_t, Scramble> counts_;
};

inline bool sets_flags(const Instruction& instruction) {
  constexpr RegisterSet kFlags = set_of(kZeroFlag) | set_of(kCarryFlag);
  return instruction.writes & kFlags && !instruction.is_branch();
}

// The bytes of what Gauge::kDistance reads at this instruction.
int distance_bytes(const Step& step);

class Gauge {
 public:
  enum Reading {
    kAddress,
    // Of an instruction that sets flags: a value that is 0 where its operands are equal. Of an
    // indirect branch: its target.
    kDistance,
  };

  Gauge(const Machine& machine, Site site, Reading reading)
      : machine_(machine), site_(site), reading_(reading) {}

  void restart() { seen_ = 0, pending_ = nullptr, value_.reset(); }
  void step(const Step& step);
  const std::optional<uint64_t>& value() const { return value_; }

 private:
  uint64_t read(Slice slice) const;

  const Machine& machine_;
  const Site site_;
  const Reading reading_;
  uint32_t seen_ = 0;
  const Instruction* pending_ = nullptr;  // Its result shows at the next step.
  Range written_;
  std::optional<uint64_t> value_;
};

}  // namespace seqct
