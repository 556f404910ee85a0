// Secrets get their fresh values at the entry function. These find the ways in which that can miss
// the code under test, which would then pass unearned.
#pragma once

#include "harness/startup/derivation.h"

namespace seqct {

// A secret whose fresh value the entry function never reads, on its sequential path.
struct UnreadSecret {
  Address address;
  uint64_t replaced_bytes;   // How many of its bytes it reads after overwriting them,
  uint64_t distinct_values;  // and how many different values those have.
};

// Throws if nothing is secret: neither a slot, nor a buffer that the entry function marks.
std::vector<UnreadSecret> unread_secrets(const Program& program, uint64_t seed);

struct Use {
  Address pc;
  std::optional<Address> address;  // Or else it is an argument of the entry function.
};

// The first use of something `derived` that no slot gives a fresh value.
std::optional<Use> use_of(const Program& program, const Derived& derived, uint64_t seed);

}  // namespace seqct
