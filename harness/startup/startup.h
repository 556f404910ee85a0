// Turns a process into a Program: runs it up to its entry function.
#pragma once

#include "hardware/backend/start_state.h"
#include "harness/startup/derivation.h"
#include "machine/linux.h"

namespace seqct {

struct Boot {
  Program process;  // As the kernel would start it. Its `exit` is the entry function.
  // See Host. Paths need not be text.
  Bytes executable;
  std::vector<Bytes> readable;
  std::vector<Range> secrets;    // Those that have a symbol.
  bool walks_its_stack = false;  // As Go does to grow it. See `exit_in_call`.
};

struct Library {
  Bytes path;  // As the loader opened it.
  Address base;
};

struct Started {
  Ending ending;
  Program program;  // Starts at the entry function, and ends when that returns.
  std::vector<Library> libraries;
  // Where the secrets begin that start-up read, when they did not have their fresh values yet.
  std::vector<Address> read_early;
  Derived derived;                     // From those.
  std::vector<Range> random;           // What start-up made of the kernel's randomness.
  std::vector<Range> drawn;            // Where the kernel put it. Sorted and disjoint.
  std::vector<TrainedTarget> targets;  // Of its indirect branches.
  Bytes output;
  std::vector<Bytes> refused_files;
};

Started start_up(Boot boot);

// These run `program` on the values that its slots hold: to its end, and for so many instructions.
uint64_t length_of(const Program& program);
Program advance(Program program, uint64_t instructions);

}  // namespace seqct
