// An instruction that is about to execute, with the memory that it will touch.
#pragma once

#include "machine/instruction.h"

namespace seqct {

struct Access {
  Address address;
  uint16_t size;
  bool reads;  // A flush or prefetch neither reads nor writes.
  bool writes;

  Range range() const { return {address, address + size}; }
};

struct Step {
  // Leaves the unused accesses uninitialised, as an aggregate would not.
  explicit Step(const Instruction& instruction) : instruction(instruction) {}

  const Instruction& instruction;
  // A gather or scatter has one for each enabled element. A masked access has one from its first
  // enabled byte to its last, or none.
  SmallList<Access, 16> accesses;
  // If the instruction is `by_element`: a bit for each of those elements, or else of those bytes.
  uint64_t enabled = 0;
  bool faults = false;  // Only on a wrong path, where the instruction is then skipped.
};

}  // namespace seqct
