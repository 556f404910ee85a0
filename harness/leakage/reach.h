// Where an access could have gone, had the secret been another.
#pragma once

#include <compare>

#include "contracts/taint.h"

namespace seqct::leakage {

// The accesses of `size` bytes at addresses from `lowest` to `highest` that differ from `known`
// only in `secret` bits. The interval is tight where a table is not aligned, and the bits where its
// entries are far apart.
struct Reach {
  Address lowest, highest;
  uint64_t known, secret;
  uint16_t size;

  Range range() const { return {lowest, highest + size}; }
  // The lines or pages that the first byte can be in.
  std::vector<Address> first_units(Address unit) const;
  // How many more of them an access covers.
  uint64_t fewest_extra(Address unit) const { return ((known & (unit - 1)) + size - 1) / unit; }
  uint64_t most_extra(Address unit) const;

  auto operator<=>(const Reach&) const = default;
};

// For each access of `step`, before `taint` follows it. Empty for one that could go anywhere.
std::array<std::optional<Reach>, 2> reaches_of(const Step& step, const Machine& machine,
                                               Taint& taint);

}  // namespace seqct::leakage
