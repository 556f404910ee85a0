// Turns a process into a Program: runs it up to its entry function, and finds its crypto code.
#pragma once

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
};

Started start_up(const Boot& boot);

// A secret whose fresh value the entry function never reads, on its sequential path.
struct UnreadSecret {
  Address address;
  uint64_t replaced_bytes;  // How many of its bytes it reads after overwriting them.
};

// Throws if nothing is secret: neither a slot, nor a buffer that the entry function marks.
std::vector<UnreadSecret> unread_secrets(const Program& program, uint64_t seed);

// These run `program` on the values that its slots hold: to its end, and for so many instructions.
uint64_t length_of(const Program& program);
Program advance(Program program, uint64_t instructions);

// The `chosen` functions and everything that they call, directly or as seen in a few runs.
// `functions` are the extents of all known functions.
std::vector<Range> find_crypto(const Program& program, std::vector<Range> functions,
                               const std::vector<Range>& chosen, uint64_t seed);

}  // namespace seqct
