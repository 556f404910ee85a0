// Turns a process into a Program: runs it up to its entry function.
#pragma once

#include "harness/startup/derivation.h"
#include "machine/linux.h"

namespace seqct {

struct Boot {
  Program process;  // As the kernel would start it. Its `exit` is the entry function.
  Linux::Files files;
  std::vector<Range> secrets;  // Those that have a symbol.
};

struct Started {
  Ending ending;
  Program program;  // Starts at the entry function, and ends when that returns.
  std::map<std::string, Address> load_addresses;
  // Where the secrets begin that start-up read, when they did not have their fresh values yet.
  std::vector<Address> read_early;
  Derived derived;  // From those.
};

Started start_up(const Boot& boot);

// These run `program` on the values that its slots hold: to its end, and for so many instructions.
uint64_t length_of(const Program& program);
Program advance(Program program, uint64_t instructions);

}  // namespace seqct
