// Carries out the instructions that Unicorn lacks or gets wrong, through their stubs.
#pragma once

#include "machine/emulator.h"
#include "machine/step.h"

namespace seqct {

// Lists the accesses of an instruction that is `by_element`. `address` is that of its memory
// operand, without a vector index.
void locate_elements(Step& step, Address address, const Emulator& emulator);

// Returns whether it has changed the flags.
bool run_on_host(const Step& step, Emulator& emulator, Memory& memory);

}  // namespace seqct
