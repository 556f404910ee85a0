#include "machine/decoded_code.h"

#include <utility>

#include "machine/requests.h"

namespace seqct {

void DecodedCode::add_area(Range range) {
  areas_.push_back({range, Pages(range.size() * sizeof(Instruction*))});
}

void DecodedCode::remove_area(Range range) {
  const auto area = std::ranges::find(areas_, range, &Area::range);
  for (Instruction& instruction : instructions_) {
    if (range.contains(instruction.pc()) && (*area)[instruction.pc()] == &instruction) {
      spare_.push_back(&instruction);
    }
  }
  areas_.erase(area);
  recent_ = {};
}

const Instruction* DecodedCode::look_up(Address pc) {
  for (const Area& area : areas_) {
    if (!area.range.contains(pc)) continue;
    recent_ = area.range;
    recent_index_ = &area[area.range.begin];
    if (area[pc]) return area[pc];
    if (spare_.empty()) spare_.push_back(&instructions_.emplace_back());
    area[pc] = spare_.back();
    spare_.pop_back();
    return &(*area[pc] = decode_at(pc));
  }
  return nullptr;
}

Instruction DecodedCode::decode_at(Address pc) const {
  const Instruction instruction = decode(bytes_at(pc), pc);
  if (instruction.level > level_) {
    return {.branch = {pc, instruction.next()},
            .effect = Effect::kUnsupported,
            .level = instruction.level};
  }
  return instruction.flow == Flow::kSwap && is_request(memory_, pc) ? request_at(pc) : instruction;
}

Bytes DecodedCode::bytes_at(Address pc) const {
  const Memory::Area* area = memory_.find(pc);
  if (!area) return {};
  const Memory::Area* next = memory_.find(area->range.end);
  const Address end = next && next->executable ? next->range.end : area->range.end;
  return memory_.read({pc, pc + std::min<size_t>(kLongestInstruction, end - pc)});
}

Range DecodedCode::forget(Range range) {
  Range forgotten{~Address{0}, 0};
  const Address first = range.begin - std::min<Address>(range.begin, kLongestInstruction - 1);
  for (const Area& area : areas_) {
    const Address end = std::min(range.end, area.range.end);
    for (Address pc = std::max(first, area.range.begin); pc < end; ++pc) {
      const Instruction* known = area[pc];
      // Other bytes could make a longer instruction of an invalid one.
      if (!known || (known->next() <= range.begin && known->effect != Effect::kUnsupported))
        continue;
      spare_.push_back(std::exchange(area[pc], nullptr));
      forgotten = {std::min(forgotten.begin, pc), std::max(forgotten.end, pc + 1)};
    }
  }
  return forgotten.end ? forgotten : Range{};
}

void DecodedCode::forget_all() {
  spare_.clear();
  for (Instruction& instruction : instructions_) {
    for (const Area& area : areas_) {
      if (area.range.contains(instruction.pc())) area[instruction.pc()] = nullptr;
    }
    spare_.push_back(&instruction);
  }
}

}  // namespace seqct
