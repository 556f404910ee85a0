// Prime+Probe on the caches of a multi-core processor that runs a victim and a ghost thread.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "machine/types.h"

namespace seqct {

// How the three parties share caches. Each core has a private one, under a last-level cache (LLC).
struct Sharing {
  std::string_view name;
  std::string_view description;
  bool inclusive = true;  // A line that leaves an LLC also leaves the private caches above it.
  bool ghost_shares_llc = true;
  bool attacker_on_victims_core = false;
  bool ghost_on_victims_core = false;

  static std::span<const Sharing> all();
  static const Sharing& named(std::string_view name);
};

struct Level {
  size_t bytes;
  size_t associativity;
  Cycle miss_penalty;
};

// A ghost thread for each region makes `accesses` to random lines of it in every window.
struct Noise {
  std::vector<Range> regions;
  uint64_t accesses = 0;
  uint64_t seed = 0;
};

// In each window the attacker fills the set of every `watched` line, the victim accesses that
// window's addresses amid the noise, and the attacker reads its own lines back. Returns, for each
// window and watched line, how much longer that took than if all had hit.
std::vector<std::vector<Cycle>> prime_and_probe(const Sharing& sharing, Level private_level,
                                                Level last_level,
                                                const std::vector<Address>& watched,
                                                const std::vector<std::vector<Address>>& windows,
                                                const Noise& noise);

}  // namespace seqct
