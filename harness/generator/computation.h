// Straight-line code. It stays in the sandbox, never faults, and reads no flag that x86 leaves
// undefined, on any path that starts at a statement's first instruction.
#pragma once

#include "harness/generator/writer.h"

namespace seqct {

// One instruction of forms.h, or a few that belong together.
void write_computation(Writer& writer);
// Something that shows the latest result to the hardware, usually as an address.
void write_use(Writer& writer);
// Sets the flags from data that may depend on the input.
Condition write_comparison(Writer& writer);
// A special case that few inputs reach, and that profiling may therefore miss.
Condition write_rare_comparison(Writer& writer);
Condition random_condition(Writer& writer);

}  // namespace seqct
