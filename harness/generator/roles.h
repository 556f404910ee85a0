// The parts that operands play in the table of forms.cc.
#pragma once

#include "harness/generator/operands.h"

namespace seqct {

// How an operand is chosen. It has the row's width, but a vector register has at least 16 bytes.
enum Role : uint8_t {
  kResult,
  kWideResult,  // Of eight bytes.
  kUpdated,     // A source that the result replaces.
  kSource,
  kSourceOrLoaded,
  kSourceOrConstant,
  kAnySource,
  kConstant,
  kBitCount,
  kBitCountOrCl,
  kSelector,  // An immediate byte that picks lanes.
  kLoaded,
  kStored,
  kModified,    // Memory that is read and written.
  kPrefetched,  // Memory of which only the address matters,
  kFlushed,     // and that Zydis takes for a whole line.
  kVectorResult,
  kVectorUpdated,
  kVectorSource,
  kVectorSourceOrLoaded,
  // Vector registers that hold finite numbers. Simulators differ in which NaN they pass on.
  kNumbersUpdated,
  kNumbers,
  // These two have their own widths: 8 bytes, and 16.
  kLoadedWord,
  kLaneSource,
  kSignMask,  // A vector whose elements' top bits enable an access, as in AVX2.
  kMask,      // A mask register, as in AVX-512.
  kNoMask,
  // The memory of a gather or a scatter, with elements of four bytes or of eight.
  kGathered4,
  kGathered8,
  kScattered4,
  kScattered8,
};

Operand choose(Writer& writer, Role role, int bytes, Alignment alignment);

}  // namespace seqct
