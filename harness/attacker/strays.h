// Notices when the attacker's values send the sequential path out of its object. What follows is a
// fault of memory safety in the driver's use of the code, and says nothing about constant time.
#pragma once

#include <map>

#include "contracts/taint.h"

namespace seqct {

class Strays {
 public:
  // `objects` are sorted and disjoint, and outlive this.
  Strays(const Machine& machine, Taint& taint, std::span<const Range> objects)
      : machine_(machine), taint_(taint), objects_(objects) {}

  // What the program does on its own values is never straying.
  void start(bool own_values);
  // Call just after the taint's step.
  bool leaves_its_object(const Step& step, const Exposure& exposure);

 private:
  struct Walk {
    Address last = 0;
    int64_t stride = 0;
    uint64_t frame = 0;
  };
  struct Home {
    const Range* object;
    bool secret;
  };

  const Range* object_at(Address address) const;
  bool walks_off(Address pc, const Access& access);
  bool lands_elsewhere(Address pc, const MemoryOperand& operand, const Access& access, bool secret);

  const Machine& machine_;
  Taint& taint_;
  const std::span<const Range> objects_;
  bool own_values_ = false;
  bool steered_ = false;  // A public input has decided a branch.
  uint64_t frame_ = 0;    // Changes at each call and return.
  Address caller_ = 0;
  tsl::robin_map<Address, Walk, Scramble> walks_;
  std::map<std::pair<Address, Address>, Home> homes_;  // By instruction and caller.
  std::vector<Address> excused_;
};

}  // namespace seqct
