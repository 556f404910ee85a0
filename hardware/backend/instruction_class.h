// The classes of instruction that a defence could treat differently, and so could get wrong.
#pragma once

#include <string_view>

#include "machine/step.h"

namespace seqct {

// An instruction may be in several.
enum class InstructionClass : uint8_t {
  kInteger,
  kMultiplication,
  kDivision,
  kVector,
  kFloatingPoint,
  kBranch,
  kString,
  kStack,
  kReadModifyWrite,
  kAtomic,
  kPrefetch,
  kFlush,
  kLineCrossingLoad,
  kLineCrossingStore,
  kPageCrossingAccess,
  kMaskedAccess,
  kGatherOrScatter,
  // Each of these stands for one byte, and is followed by a class for each doubling of the width.
  kLoad,
  kStore = kLoad + 7,
  kCount = kStore + 7,
};

inline constexpr size_t kInstructionClasses = static_cast<size_t>(InstructionClass::kCount);

using Classes = uint32_t;
static_assert(kInstructionClasses <= 8 * sizeof(Classes));

constexpr Classes class_set(InstructionClass each) { return Classes{1} << static_cast<int>(each); }

// Without `accesses`, it leaves out the classes that depend on an address.
Classes classes_of(const Instruction& instruction, std::span<const Access> accesses = {});

std::string name_of(InstructionClass each);

}  // namespace seqct
