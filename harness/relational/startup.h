// Turns a process into a Program: runs it up to its entry function, and finds its crypto code.
#pragma once

#include "machine/linux.h"

namespace seqct {

struct Boot {
  Program process;  // As the kernel would start it. Its `exit` is the entry function.
  Linux::Files files;
};

struct Started {
  Ending ending;
  Program program;  // Starts at the entry function, and ends when that returns.
  std::map<std::string, Address> load_addresses;
};

Started start_up(const Boot& boot);

// These run `program` on the values that its slots hold: to its end, and for so many instructions.
uint64_t length_of(const Program& program);
Program advance(Program program, uint64_t instructions);

// The `chosen` functions and everything that they call, directly or as seen in a few runs.
// `functions` are the extents of all known functions.
std::vector<Range> find_crypto(const Program& program, std::vector<Range> functions,
                               const std::vector<Range>& chosen, uint64_t seed);

}  // namespace seqct
