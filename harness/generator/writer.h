// The state that the generator's parts share while they write one program.
#pragma once

#include "harness/generator/listing.h"
#include "machine/random.h"

namespace seqct {

// The constructs that a program may use, named after the suites whose leaks need them.
struct Features {
  bool v1 = true;        // Conditional branches and loops.
  bool v2 = true;        // Indirect jumps and calls.
  bool rsb = true;       // Returns that do not match their calls.
  bool v4 = true;        // Stores whose address is computed.
  bool redirect = true;  // Non-crypto code.
  bool division = false;
};

struct Writer {
  Features features;
  // Seeded again for each statement, so that changing one statement leaves the others alone.
  Random random{0};
  std::vector<Line> lines;  // Of the function being written.
  bool crypto = true;
  // A few places that many accesses share, so that loads meet stores.
  std::array<Address, 4> hot_offsets;
  std::optional<Gpr> counter;  // Of the innermost loop in this function,
  int count = 0;               // and its highest value.
  Address last_stored = 0;
  bool chained = false;  // The source is always `latest`.
  Gpr latest = kRax;     // The data register written last.

  void add(Line line) {
    line.crypto = crypto;
    lines.push_back(line);
  }
  void emit(ZydisMnemonic mnemonic, std::initializer_list<Operand> operands = {},
            ZydisInstructionAttributes prefixes = 0) {
    add(encode(mnemonic, operands, prefixes));
  }
  Gpr source() {
    return chained || random.percent(50) ? latest : random.pick(sandbox::kDataRegisters);
  }
  Gpr destination() { return latest = random.pick(sandbox::kDataRegisters); }
};

// The instructions that test one condition of the flags.
struct Condition {
  ZydisMnemonic jump, move, set;
};

}  // namespace seqct
