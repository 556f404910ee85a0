// The table of instructions that the generator writes one at a time. To generate another, add a row
// to forms.cc.
#pragma once

#include "harness/generator/writer.h"

namespace seqct {

// What the instruction has to do.
enum class Purpose : uint8_t {
  kAny,
  kLoad,  // Bring a value from memory into a register.
  kStore,
  kAccess,  // Show an address to the memory system.
  kCount,
};

// The sum of the weights of this program's forms.
int weight_of_forms(const Writer& writer);
void write_form(Writer& writer, Purpose purpose);

}  // namespace seqct
