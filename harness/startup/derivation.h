// Follows what start-up makes of the secrets before they have their fresh values: a key schedule,
// say, or a copy.
#pragma once

#include "contracts/taint.h"

namespace seqct {

struct Derived {
  std::vector<Range> memory;  // Sorted and disjoint.
  RegisterSet registers = 0;
};

// The memory that holds secrets, but for frames that have been popped.
std::vector<Range> live_secrets(const Taint& taint, const Machine& machine);

class Derivation {
 public:
  Derivation(const Machine& machine, std::vector<Range> secrets)
      : machine_(machine), secrets_(std::move(secrets)) {}

  void add_secret(Range secret) { secrets_.push_back(secret); }
  // Call just before each instruction.
  void step(const Step& step);

  // Where the secrets begin that have been read.
  const std::vector<Address>& read() const { return read_; }
  Derived derived() const;

 private:
  void note_read(Range range);

  const Machine& machine_;
  std::vector<Range> secrets_;
  std::vector<Address> read_;
  std::optional<Taint> taint_;  // From the first read on.
  // The stack pointer at a secret branch. What is stored until its function returns depends on it.
  Address steered_frame_ = 0;
};

}  // namespace seqct
