// The TLBs, three levels of cache, the MSHRs and the prefetcher. Requests come in cycle order. A
// miss takes its place in each cache at once, and its data arrives later.
#pragma once

#include <tsl/robin_map.h>

#include <variant>

#include "hardware/backend/backend.h"
#include "hardware/backend/core_config.h"
#include "hardware/embedded/cache.h"
#include "hardware/embedded/prefetcher.h"
#include "hardware/embedded/ring.h"

namespace seqct {

class Hierarchy final : public MemorySystem {
 public:
  Hierarchy(const CoreConfig& config, Recorder& recorder);

  // `start` and `slots` must outlive the run. `defence`, if there is one, places the lines.
  void reset(const StartState& start, std::span<const Slot> slots, Defence* defence = nullptr);

  Answer access(const MemoryRequest& request) override;
  Answer peek(const MemoryRequest& request) override;
  void install(const MemoryRequest& request, Cycle ready) override;
  bool holds(const MemoryRequest& request) override;
  Cycle arrival(const MemoryRequest& request) override;
  size_t free_mshrs(Cycle now) const override;
  std::span<const CacheFill> fills() const override { return {fills_.begin(), fills_.end()}; }
  Cycle undo(const CacheFill& fill, Cycle now) override;

  Cycle flush(Address line, Cycle now);
  // For the BTU, which sits on the L2.
  Cycle access_l2(Address line, Cycle now);
  // What the prefetcher has asked for since the last call.
  std::optional<Address> take_prefetch() { return std::exchange(prefetch_, std::nullopt); }
  // How many have gone through a TLB.
  uint64_t translations() const { return translations_; }
  // Records each line of the L1 data cache, with its age in its set.
  void report_replacement_state();

 private:
  // Each of these takes the cycle at which the data arrives, if a design has it already.
  using Supplied = std::optional<Cycle>;
  Cycle translate(const MemoryRequest& request, Supplied supplied);
  Cycle blocked_until(const MemoryRequest& request) const;
  Answer read_first_level(const MemoryRequest& request, Supplied supplied);
  Cycle read(Level level, Address line, Cycle now, Supplied supplied);
  void fill(Level level, Address line, Cycle ready);
  std::optional<CacheFill::Victim> insert(Level level, Address line, Cycle ready, Cycle now);
  struct Displaced {
    std::optional<CacheFill::Victim> victim;
    bool is_taken = false;
  };
  Displaced unwind(const CacheFill& fill);

  bool bring_start_line(Level level, Address line, Cycle now);
  std::optional<Level> start_level_of(Level first, Address line) const;
  bool is_first_touch(Address key) { return touched_.try_emplace(key).second; }
  Cache& tlb_for(const MemoryRequest& request);
  Cache& cache(Level level) { return caches_[static_cast<int>(level)]; }
  Cycle latency(Level level) const { return latencies_[static_cast<int>(level)]; }
  Cycle dram_latency() const { return config_.dram_nanoseconds * config_.gigahertz; }

  const CoreConfig& config_;
  Recorder& recorder_;
  std::array<Cache, 4> caches_;
  const std::array<Cycle, 4> latencies_;
  Cache itlb_, dtlb_;
  std::vector<Cycle> mshrs_;  // When each is free.
  uint64_t translations_ = 0;
  Prefetcher prefetcher_;
  std::optional<Address> prefetch_;
  SmallList<CacheFill, 3> fills_;
  Ring<CacheFill> evictions_;  // The latest, for `undo`. One that is over has no victim.
  // The start state is applied to a line or page when it is first touched, so that a run pays only
  // for what it uses.
  tsl::robin_map<Address, std::monostate, Scramble> touched_;
  const StartState* start_ = nullptr;
  std::span<const Slot> slots_;
};

}  // namespace seqct
