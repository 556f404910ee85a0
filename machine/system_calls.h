// What the kernel, and whoever watches it, learns from a system call. The bytes that a program
// writes are its output, and are not part of this.
#pragma once

#include "machine/machine.h"

namespace seqct {

struct CallInputs {
  RegisterSet registers = 0;  // Its number and its arguments.
  std::vector<Range> memory;  // Paths, and the lists of buffers.
  uint64_t digest = 0;        // Of the values of both.
};

// Of the call at which `machine` stands.
CallInputs inputs_of_call(const Machine& machine);

}  // namespace seqct
