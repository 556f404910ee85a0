#include "hardware/defence/design.h"

#include "hardware/designs/prospect.h"
#include "hardware/designs/spt.h"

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
      {.name = "spt",
       .description = "Speculative Privacy Tracking (§7.2)",
       .issue_rules = make_rules<Spt>},
      {.name = "prospect", .description = "ProSpeCT (§7.3)", .issue_rules = make_rules<Prospect>},
      {.name = "cassandra+prospect",
       .description = "The BTU for crypto branches, and ProSpeCT in place of the gate (§7.3)",
       .crypto_branches = kReplay,
       .issue_rules = make_rules<Prospect>},
  };
  return designs;
}

const Design& Design::custom() {
  static const Design design{.name = "custom.py"};
  return design;
}

const Design& Design::named(std::string_view name) {
  return name.ends_with(".py") ? custom() : find_named(all(), name, "design");
}

}  // namespace seqct
