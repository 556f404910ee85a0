// The Branch Trace Unit (§5.3). It replays encoded traces and never learns a real outcome.
#pragma once

#include <array>
#include <deque>
#include <span>

#include "hardware/defence/sequence.h"
#include "hardware/traces/format.h"

namespace seqct {

struct BtuConfig {
  uint32_t entries = 16;
  uint32_t associativity = 16;  // 1 is direct-mapped. Replacement is LRU.
};

struct BtuCounters {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t evictions = 0;
  uint64_t refills = 0;
  uint64_t rollbacks = 0;

  void operator+=(const BtuCounters& other) {
    hits += other.hits, misses += other.misses, evictions += other.evictions;
    refills += other.refills, rollbacks += other.rollbacks;
  }
};

// What a backend provides to the BTU.
class BtuPort {
 public:
  enum class Activity : uint8_t { kHit, kMiss, kEviction };

  virtual ~BtuPort() = default;

  // Reads or writes the data pages that hold traces and checkpoints. Returns when that is done.
  virtual Cycle access_traces(Address address, Cycle now) = 0;
  virtual void note(Activity activity, Address branch, Cycle now) = 0;
};

class Btu {
 public:
  struct Answer {
    Address target;
    Cycle ready;  // kNever if the element can arrive only after older lookups commit.
  };

  // Throws std::invalid_argument for a shape that cannot be built.
  Btu(const BtuConfig& config, BtuPort& port);
  virtual ~Btu() = default;

  // Empties the BTU and puts every trace at its start. `traces` must outlive the use.
  void reset(const TraceSet& traces);
  // The fetch flow, for a hint of `traces` that is marked kTraced.
  Answer look_up(const Hint& hint, Sequence sequence, Cycle now);
  // The commit flow, for every lookup up to `sequence`.
  void commit(Sequence sequence, Cycle now);
  // Undoes every lookup younger than `sequence`.
  void squash_after(Sequence sequence);
  // Evicts everything, as a context switch does.
  void flush(Cycle now);

  const BtuCounters& counters() const { return counters_; }

 protected:
  virtual Address advance(const Hint& hint, Cursor& cursor) {
    return hint.trace.next(hint.pc, cursor);
  }
  virtual void undo(Cursor& fetched, const Cursor& before) { fetched = before; }
  virtual void write_checkpoint(const Hint& hint, const Cursor& cursor) {
    checkpoint_of(hint) = cursor;
  }

 private:
  // One entry of each of the pattern table, trace cache and checkpoint table, which are inclusive.
  struct Entry {
    const Hint* hint = nullptr;
    Cursor fetched;
    Cursor committed;
    std::array<Cycle, kElementsPerEntry> arrival;  // Of each element in the trace cache.
    uint64_t last_use = 0;
  };
  struct Lookup {
    Sequence sequence;
    const Hint* hint;
    Cursor before, after;
  };

  std::span<Entry> set_of(const Hint& hint);
  Entry* find(const Hint& hint);
  Entry& load(const Hint& hint, Cycle now);
  void evict(Entry& entry, Cycle now);
  Cursor& checkpoint_of(const Hint& hint);
  Address address_of_checkpoint(const Hint& hint) const;
  Address address_of_element(const Hint& hint, uint64_t element) const;

  const BtuConfig config_;
  BtuPort& port_;
  const TraceSet* traces_ = nullptr;
  std::vector<Entry> entries_;
  std::vector<Cursor> checkpoints_;  // In memory, one for each hint.
  std::deque<Lookup> in_flight_;
  uint64_t uses_ = 0;
  BtuCounters counters_;
};

}  // namespace seqct
