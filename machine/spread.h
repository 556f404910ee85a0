// Which bytes of a vector instruction's operands can reach which bytes of its result. This is no
// semantics: where bytes or bits only move, taint asks the instruction's stub where they go.
#pragma once

#include "machine/decoded.h"

namespace seqct {

struct Spread {
  enum class Kind : uint8_t {
    kMix,          // Any byte can reach any byte.
    kLanes,        // Each lane comes from the same lane of the operands.
    kLanesToBits,  // Each bit of a mask does.
    kPermutation,  // Each byte is a copy of one byte, or zero.
    kScalar,       // The first lane is computed, and the others are copied from one operand.
  };
  // What is known about single bits.
  enum class Bits : uint8_t {
    kMixed,
    kInPlace,  // Each comes from the same bit of the operands.
    kAnd,      // Likewise, and a zero hides the other operand.
    kAndNot,
    kCopied,  // Each is a copy of one bit, or zero.
  };
  // The operand that says where data goes, or by how much it is shifted. The first three are
  // positions, not counting an EVEX mask. An immediate takes its place if there is one.
  enum class Control : uint8_t { kFirst, kSecond, kLast, kMask, kNone };

  Kind kind = Kind::kMix;
  // In bytes. Of a permutation, how many bytes one element of its control governs. 0: all.
  uint8_t lane = 0;
  Bits bits = Bits::kMixed;
  Control control = Control::kNone;
};

Spread spread_of(const Decoded& d);

// Whether it is floating-point arithmetic on a single number.
bool is_scalar_arithmetic(const Decoded& d);
// Whether the result is the same whatever this operand holds, as that of `xor eax, eax` is.
bool ignores(const Decoded& d, const ZydisDecodedOperand& operand);
// Whether it only supplies the lanes that scalar arithmetic leaves alone.
bool only_fills_upper_lanes(const Decoded& d, const ZydisDecodedOperand& operand);

}  // namespace seqct
