#include "hardware/defence/design.h"

#include "hardware/designs/cleanupspec.h"
#include "hardware/designs/delay_on_miss.h"
#include "hardware/designs/ghostminion.h"
#include "hardware/designs/invisispec.h"
#include "hardware/designs/prospect.h"
#include "hardware/designs/speclfb.h"
#include "hardware/designs/spt.h"
#include "hardware/designs/stt.h"

namespace seqct {

std::span<const Design> Design::all() {
  using BranchRule::kReplay, StoreRule::kHoldDependants;
  constexpr Claim kDataCaches{.observer = "caches"};
  static const Design designs[] = {
      {.name = "baseline", .description = "No defence"},
      {.name = "stall",
       .description = "No prediction and no store bypass",
       .crypto_branches = BranchRule::kWait,
       .other_branches = BranchRule::kWait,
       .stores = StoreRule::kWait,
       .leaks_through = {}},
      {.name = "cassandra",
       .description = "The BTU for crypto branches, the predictor for the rest, and the gate",
       .crypto_branches = kReplay,
       .gate = true,
       .leaks_through = {"v4"}},
      {.name = "cassandra+stl",
       .description = "Cassandra where a load's dependants wait for older stores' addresses (§7.2)",
       .crypto_branches = kReplay,
       .gate = true,
       .stores = kHoldDependants,
       .leaks_through = {}},
      {.name = "cassandra+ssbd",
       .description = "Cassandra where a load waits for every older store",
       .crypto_branches = kReplay,
       .gate = true,
       .stores = StoreRule::kWait,
       .leaks_through = {}},
      {.name = "cassandra-ungated",
       .description = "cassandra+stl without the gate",
       .crypto_branches = kReplay,
       .stores = kHoldDependants,
       .leaks_through = {"redirect"}},
      {.name = "cassandra-strict",
       .description = "cassandra+stl where non-crypto branches wait too (§6.2)",
       .crypto_branches = kReplay,
       .other_branches = BranchRule::kWait,
       .gate = true,
       .stores = kHoldDependants,
       .leaks_through = {}},
      {.name = "spt",
       .description = "Speculative Privacy Tracking (§7.2)",
       .stores = kHoldDependants,
       .defence = make_defence<Spt>,
       .leaks_through = {}},
      {.name = "prospect",
       .description = "ProSpeCT (§7.3)",
       .stores = kHoldDependants,
       .defence = make_defence<Prospect>,
       .leaks_through = {}},
      {.name = "cassandra+prospect",
       .description = "The BTU for crypto branches, and ProSpeCT in place of the gate (§7.3)",
       .crypto_branches = kReplay,
       .stores = kHoldDependants,
       .defence = make_defence<Prospect>,
       .leaks_through = {}},
      {.name = "delay-on-miss",
       .description = "A speculative load that misses the L1 waits",
       .defence = make_defence<DelayOnMiss>,
       .claim = kDataCaches},
      {.name = "invisispec",
       .description = "A speculative load fills a private buffer, and is exposed once safe",
       .defence = make_defence<InvisiSpec>,
       .claim = kDataCaches},
      {.name = "cleanupspec",
       .description = "A squash undoes speculative fills, and restores their victims",
       .defence = make_defence<CleanupSpec>,
       .claim = kDataCaches},
      {.name = "speclfb",
       .description = "A speculative miss waits in the line-fill buffer until it is safe",
       .defence = make_defence<SpecLfb>,
       .claim = kDataCaches},
      {.name = "stt",
       .description = "What a speculative load returned reaches no transmitter until it is safe",
       .defence = make_defence<Stt>,
       .claim = {.contract = "arch-seq"}},
      {.name = "ghostminion",
       .description = "Speculation is invisible, and never affects an older instruction's timing",
       .defence = make_defence<GhostMinion>,
       .claim = {.observer = "caches+time"}},
  };
  return designs;
}

const Design& Design::custom() {
  static const Design design{.name = "custom.py", .leaks_through = {}};
  return design;
}

const Design& Design::named(std::string_view name) {
  return name.ends_with(".py") ? custom() : find_named(all(), name, "design");
}

}  // namespace seqct
