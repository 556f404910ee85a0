// The TLBs, three levels of cache and the MSHRs. Each call returns the cycle when it is done.
#pragma once

#include <tsl/robin_map.h>

#include <variant>

#include "hardware/backend/backend.h"
#include "hardware/backend/core_config.h"
#include "hardware/embedded/cache.h"

namespace seqct {

class Hierarchy {
 public:
  Hierarchy(const CoreConfig& config, Recorder& recorder);

  void reset(const StartState& start, std::span<const Slot> slots);

  Cycle translate_code(Address line, Cycle now);
  Cycle fetch(Address line, Cycle now);
  Cycle translate(Range range, Cycle now);
  Cycle access(Event::Kind kind, Range range, Cycle now);
  Cycle flush(Address line, Cycle now);
  // Whether the L1 data cache has the line.
  bool holds(Address line);
  // For the BTU, which sits on the L2.
  Cycle access_l2(Address line, Cycle now);

 private:
  Cycle translate(Cache& tlb, Event::Kind kind, Address line, Cycle now);
  Cycle read(Level level, Address line, Cycle now);
  void fill(Level level, Address line, Cycle ready);
  bool is_first_touch(Address key) { return touched_.try_emplace(key).second; }
  bool starts_cached(Address line, bool code) const;
  Cache& cache(Level level) { return caches_[static_cast<int>(level)]; }
  Cycle latency(Level level) const { return latencies_[static_cast<int>(level)]; }

  const CoreConfig& config_;
  Recorder& recorder_;
  std::array<Cache, 4> caches_;
  const std::array<Cycle, 4> latencies_;
  Cache itlb_, dtlb_;
  std::vector<Cycle> mshrs_;  // When each is free.
  // The start state is applied to a line or page when it is first touched, so that a run pays only
  // for what it uses.
  tsl::robin_map<Address, std::monostate, Scramble> touched_;
  StartState start_;
  std::span<const Slot> slots_;
};

}  // namespace seqct
