// Load Value Injection (Van Bulck et al.): an attacker makes a load fault, and until the fault is
// taken the load returns the attacker's value. This decides which loads do, for the contract and
// for the core alike.
#pragma once

#include <utility>

#include "machine/machine.h"

namespace seqct {

class Injector {
 public:
  void start(const Injection& injection) { *this = {}, injection_ = injection; }

  // Call for each step of the right path. If it returns an access, take a checkpoint and
  // substitute `value_for` it.
  const Access* victim_of(const Step& step) {
    // After the fault, the load runs again and succeeds.
    const bool retried = std::exchange(retrying_, false);
    for (const Access& access : step.accesses) {
      // A page that has just been written is present, which the fenced return relies on.
      if (access.reads && !retried && access.range() != just_written_ &&
          injection_.faulting.overlaps(access.range())) {
        retrying_ = true;
        return &access;
      }
    }
    for (const Access& access : step.accesses)
      just_written_ = access.writes ? access.range() : Range{};
    return nullptr;
  }

  Bytes value_for(const Access& access) const {
    Bytes bytes(access.size);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = injection_.value >> i % 8 * 8;
    return bytes;
  }

 private:
  Injection injection_;
  Range just_written_;
  bool retrying_ = false;
};

// Makes the next instruction's load return other bytes than memory holds.
class Substitution {
 public:
  void make(Machine& machine, const Access& access, std::span<const uint8_t> bytes) {
    // An instruction that writes back what it read replaces those bytes itself.
    if (!access.writes) hidden_.push_back({access.address, machine.memory().read(access.range())});
    machine.write(access.address, bytes.first(access.size));
  }
  // Call once it has executed.
  void undo(Machine& machine) {
    for (; !hidden_.empty(); hidden_.pop_back())
      machine.write(hidden_.back().address, hidden_.back().bytes);
  }
  // Call when a rollback has undone it.
  void forget() { hidden_.clear(); }

 private:
  std::vector<Contents> hidden_;  // `cmps` has two loads.
};

}  // namespace seqct
