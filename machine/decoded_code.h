// The instructions of executable memory, each decoded when it is first asked for.
#pragma once

#include <deque>

#include "machine/instruction.h"
#include "machine/memory.h"

namespace seqct {

class DecodedCode {
 public:
  explicit DecodedCode(const Memory& memory) : memory_(memory) {}

  // Call `forget_all` too.
  void set_level(Isa level) { level_ = level; }

  // These mirror the executable areas of the memory.
  void add_area(Range range);
  void remove_area(Range range);

  bool is_executable(Address address) const {
    return std::ranges::any_of(areas_,
                               [&](const Area& area) { return area.range.contains(address); });
  }
  // Null where there is no code. It is valid until it is forgotten.
  const Instruction* at(Address pc) {
    const Instruction* known = recent_.contains(pc) ? recent_index_[pc - recent_.begin] : nullptr;
    return known ? known : look_up(pc);
  }
  Bytes bytes_at(Address pc) const;

  // Forgets the instructions that may have bytes in `range`. Returns where those began.
  Range forget(Range range);
  void forget_all();

 private:
  struct Area {
    Range range;
    Pages index;  // For each byte, a pointer to the instruction decoded there.

    Instruction*& operator[](Address pc) const {
      return reinterpret_cast<Instruction**>(index.data())[pc - range.begin];
    }
  };

  const Instruction* look_up(Address pc);
  Instruction decode_at(Address pc) const;

  const Memory& memory_;
  Isa level_ = Isa::kV1;
  std::vector<Area> areas_;
  std::deque<Instruction> instructions_;
  std::vector<Instruction*> spare_;
  Range recent_;
  Instruction* const* recent_index_ = nullptr;
};

}  // namespace seqct
