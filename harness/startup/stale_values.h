// Secrets get their fresh values at the entry function. What start-up made of their old values is
// the same in every run, so a leak of it would pass unseen.
#pragma once

#include "harness/startup/derivation.h"

namespace seqct {

struct Use {
  Address pc;
  std::optional<Address> address;  // Or else it is an argument of the entry function.
};

// The first use, on one of the inputs, of something `derived` that no slot gives a fresh value.
std::optional<Use> use_of(const Program& program, const Derived& derived,
                          const std::vector<Input>& inputs);

}  // namespace seqct
