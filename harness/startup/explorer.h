// Runs a victim's sequential path on a machine of its own, to learn something about it.
#pragma once

#include "contracts/inputs.h"
#include "machine/linux.h"

namespace seqct {

class Explorer {
 public:
  explicit Explorer(const Program& program) { machine_.load(program); }

  Machine& machine() { return machine_; }

  // Calls `run(input)` on random inputs while it returns true. Only public ones lead down other
  // paths, so without them one is enough.
  template <typename Run>
  void explore(uint64_t seed, Run run) {
    const Program& program = machine_.program();
    Random random(seed);
    int runs = std::ranges::count(program.slots, Secrecy::kPublic, &Slot::secrecy) ? 16 : 1;
    while (runs-- && run(random_input(program, random))) continue;
  }

 private:
  Linux kernel_;
  Machine machine_{kernel_};
};

}  // namespace seqct
