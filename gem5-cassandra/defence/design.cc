#include "gem5-cassandra/defence/design.h"

#include "machine/types.h"

namespace seqct {

std::span<const Design> Design::all() {
  using enum BranchRule;
  static const Design designs[] = {
      {.name = "baseline",
       .description = "No defence",
       .store_bypass = true,
       .leaks_through = {"v1", "v2", "rsb", "v4", "redirect"}},
      {.name = "stall",
       .description = "No prediction and no store bypass",
       .crypto_branches = kWait,
       .other_branches = kWait},
      {.name = "cassandra",
       .description = "The BTU for crypto branches, the predictor for the rest, and the gate",
       .crypto_branches = kReplay,
       .gate = true,
       .store_bypass = true,
       .leaks_through = {"v4"}},
      {.name = "cassandra+stl",
       .description = "Cassandra without store bypass, as Theorem 1 assumes",
       .crypto_branches = kReplay,
       .gate = true},
      {.name = "cassandra-ungated",
       .description = "cassandra+stl without the gate",
       .crypto_branches = kReplay,
       .leaks_through = {"redirect"}},
      {.name = "cassandra-strict",
       .description = "cassandra+stl where non-crypto branches wait too (§6.2)",
       .crypto_branches = kReplay,
       .other_branches = kWait,
       .gate = true},
  };
  return designs;
}

const Design& Design::named(std::string_view name) { return find_named(all(), name, "design"); }

}  // namespace seqct
