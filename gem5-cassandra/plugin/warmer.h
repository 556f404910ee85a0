// Puts the lines of a start state into gem5's caches.
#pragma once

#include <unordered_set>

#include "gem5-cassandra/plugin/guest.h"

namespace seqct {

// Indexed by Level.
using Caches = std::array<gem5::BaseCache*, 4>;

class Warmer {
 public:
  // Call once the input is in memory, and before the first cycle. The arguments must outlive it.
  Warmer(Cpu& cpu, const Caches& caches, Guest& guest, const LoadRequest& load,
         const StartState& start);

  // As on the embedded core, a line arrives just before its first access. So every one is there,
  // however small the cache, and a case pays only for those that it uses.
  void before_access(Level first, Range range);
  // For a design that may keep a translated access from the caches, where that would be a leak of
  // our making. It brings the lines that a trial run has used.
  void bring_all();
  // Such a line was there all along, so its fill is no event.
  bool is_bringing() const { return bringing_; }

 private:
  void bring(Level first, Address line);
  void put(Level level, gem5::Addr line, bool writable);

  Cpu& cpu_;
  const Caches caches_;
  Guest& guest_;
  const LoadRequest& load_;
  const StartState& start_;
  std::unordered_set<Address> touched_;
  bool bringing_ = false, has_all_ = false;
};

}  // namespace seqct
