// Which instructions the machine supports, and who carries each out.
#pragma once

#include <optional>

#include "machine/decoded.h"
#include "machine/processor.h"

namespace seqct {

enum class Executor : uint8_t { kNobody, kUnicorn, kHost };

// Empty if no processor of ours has it.
std::optional<Isa> level_of(const Decoded& d);
Executor executor_of(const Decoded& d);

// Whether it names an xmm, ymm, zmm or mask register, and no register of x87 or MMX.
bool is_vector(const Decoded& d);
// The list of what may have a stub.
bool only_computes(const Decoded& d);
// See Instruction::float_bytes.
int float_bytes_of(const Decoded& d);

}  // namespace seqct
