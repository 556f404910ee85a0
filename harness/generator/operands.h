// Chooses operands. Each function first writes whatever instructions its operand needs.
#pragma once

#include "harness/generator/writer.h"

namespace seqct {

// Holds a computed part of an address, and never data.
inline constexpr Gpr kOffset = kRdi;
inline constexpr Address kWidestAccess = 64;

Gpr source(Writer& writer);
Gpr destination(Writer& writer);
Operand constant(Writer& writer, int bytes);

// Crypto code and other code have vector registers of their own, so neither has to clear them.
Operand vector_source(Writer& writer, int bytes);
Operand vector_destination(Writer& writer, int bytes);
// One of the above, which the instruction also reads.
Operand vector_updated(Writer& writer, int bytes);

// Sets kOffset to the bits of some data that are in `mask`.
void compute_offset(Writer& writer, Address mask);

// An address in `data` with `room` bytes after it.
Address place(Writer& writer, Range data, Address room);

enum class Alignment : bool { kAny, kNatural };

Operand loaded(Writer& writer, int bytes, Alignment alignment = Alignment::kAny);
Operand stored(Writer& writer, int bytes, Alignment alignment = Alignment::kAny);
// Masks, which are often all ones, and otherwise data.
Operand sign_mask(Writer& writer, int bytes);
Operand write_mask(Writer& writer);
// Memory that a vector of `bytes` indexes. Its elements, and those of the memory, have `element`.
Operand gathered(Writer& writer, int bytes, int element);
Operand scattered(Writer& writer, int bytes, int element);
// A register, a load or a constant.
Operand any_source(Writer& writer, int bytes);

}  // namespace seqct
