#include "hardware/backend/instruction_class.h"

namespace seqct {
namespace {

using enum InstructionClass;

constexpr uint16_t kWidestAccess = 64;

constexpr Classes when(bool holds, InstructionClass each) { return holds ? class_set(each) : 0; }

}  // namespace

Classes classes_of(const Instruction& instruction, std::span<const Access> accesses) {
  const Unit unit = instruction.unit;
  const bool plain = instruction.effect == Effect::kNone && !instruction.is_branch();
  const bool is_float = instruction.float_bytes;
  Classes classes =
      when(plain && unit == Unit::kInteger, kInteger) |
      when(unit == Unit::kMultiplier, kMultiplication) | when(unit == Unit::kDivider, kDivision) |
      when(plain && !is_float && (unit == Unit::kVector || unit == Unit::kFloat), kVector) |
      when(is_float, kFloatingPoint) |
      when(instruction.is_branch() && !instruction.repeats, kBranch) |
      when(instruction.steps && !instruction.uses_stack, kString) |
      when(plain && instruction.uses_stack, kStack) | when(instruction.atomic, kAtomic) |
      when(instruction.effect == Effect::kPrefetch, kPrefetch) |
      when(instruction.effect == Effect::kFlush, kFlush);
  if (instruction.by_element) {
    const MemoryOperand& operand = instruction.memory[0];
    const bool has_vector_index = operand.scale && operand.index == kNoRegister;
    classes |= class_set(has_vector_index ? kGatherOrScatter : kMaskedAccess);
  }
  for (const MemoryOperand& operand : instruction.memory) {
    const int doublings = std::countr_zero(std::bit_ceil(std::min(operand.size, kWidestAccess)));
    classes |= (when(operand.reads, kLoad) | when(operand.writes, kStore)) << doublings |
               when(operand.reads && operand.writes, kReadModifyWrite);
  }
  for (const Access& access : accesses) {
    const Address last = access.range().end - 1;
    if (line_of(access.address) == line_of(last)) continue;
    classes |= when(access.reads, kLineCrossingLoad) | when(access.writes, kLineCrossingStore) |
               when(page_of(access.address) != page_of(last), kPageCrossingAccess);
  }
  return classes;
}

std::string name_of(InstructionClass each) {
  constexpr const char* kNames[] = {"integer",
                                    "multiplication",
                                    "division",
                                    "vector",
                                    "floating point",
                                    "branch",
                                    "string",
                                    "push or pop",
                                    "read-modify-write",
                                    "atomic",
                                    "prefetch",
                                    "flush",
                                    "line-crossing load",
                                    "line-crossing store",
                                    "page-crossing access",
                                    "masked access",
                                    "gather or scatter"};
  static_assert(std::size(kNames) == static_cast<size_t>(kLoad));
  if (each < kLoad) return kNames[static_cast<int>(each)];
  const int doublings = static_cast<int>(each) - static_cast<int>(each < kStore ? kLoad : kStore);
  return std::to_string(1 << doublings) + (each < kStore ? "-byte load" : "-byte store");
}

}  // namespace seqct
