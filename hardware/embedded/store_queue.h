// Stores in flight, and what a load finds among them.
#pragma once

#include <array>
#include <vector>

#include "machine/memory.h"

namespace seqct {

class StoreQueue {
 public:
  // Wider accesses (x87 and SSE state images) never bypass and are never bypassed.
  static constexpr size_t kWidestBypass = 16;
  using Value = std::array<uint8_t, kWidestBypass>;

  struct Store {
    Range range;
    Address pc;
    Cycle executed;
    Cycle drained;  // When it leaves the queue.
    Value overwritten;
  };

  struct Match {
    Cycle forwarded = 0;   // When any wide store that it has to wait for has executed.
    bool covered = false;  // They hold all of its bytes.
    // The load runs ahead of an overlapping store, and reads `stale` until `violation`.
    bool bypasses = false;
    Range bypassed;  // The youngest such store.
    Address bypassed_pc = 0;
    Cycle violation = kNever;
    Value stale;
  };

  explicit StoreQueue(size_t entries);

  void clear() { latest_drain_.fill(0); }

  // Stores are numbered from 0 in program order. A squash reuses the numbers of those it removes.
  Cycle free_at(uint64_t number) const {
    return number < entries_ ? 0 : at(number - entries_).drained;
  }
  void put(uint64_t number, const Store& store);
  // What a load that issues at `now` finds among the first `stores` stores.
  Match match(uint64_t stores, Range load, Cycle now, const Memory& memory) const;

 private:
  const Store& at(uint64_t number) const { return ring_[number & (ring_.size() - 1)]; }

  const size_t entries_;
  std::vector<Store> ring_;
  // By a hash of the address, so that most loads need no search.
  std::array<Cycle, 128> latest_drain_{};
};

}  // namespace seqct
