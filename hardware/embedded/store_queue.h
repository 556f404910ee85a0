// Stores from fetch until they reach the cache, and what a load finds among them.
#pragma once

#include <algorithm>
#include <array>

#include "hardware/embedded/dataflow.h"
#include "machine/memory.h"

namespace seqct {

struct Store {
  // Wider accesses (x87 and SSE state images, and scatters) never bypass and are never bypassed.
  static constexpr size_t kWidestBypass = 64;
  using Value = std::array<uint8_t, kWidestBypass>;

  Range range;  // Empty if it faults.
  Address pc;
  Sequence sequence;
  Cycle located, executed, drained;  // Each is kNever until it is known.
  MicroOpId data;                    // The operation that executes it.
  MicroOpId all;  // Finishes when it and every older store have done what loads wait for.
  // Its set in the memory dependence predictor, and the store of that set before it.
  uint16_t set;
  uint64_t before_in_set;
  Value overwritten;
};

class StoreQueue : public Ring<Store> {
 public:
  using Ring::Ring;

  void clear() { Ring::clear(), youngest_.fill(0); }

  // Call before the Machine carries out the store.
  void describe(uint64_t number, Range range, const Memory& memory) {
    Store& store = (*this)[number];
    store.range = range;
    if (range.size() && range.size() <= Store::kWidestBypass) {
      memory.read(range.begin, std::span(store.overwritten).first(range.size()));
    }
    for_each_bucket(range, [&](uint64_t& youngest) { youngest = std::max(youngest, number); });
  }

  void drain(Cycle now) {
    while (!empty() && front().drained <= now) pop_front();
  }

  // Goes through the stores before number `end` that hold bytes which `load` still lacks, youngest
  // first. `visit(number, store, bytes)` gets those as a mask, and says whether the store supplies
  // them. Returns whether all were supplied.
  template <typename Visit>
  bool for_each_source(uint64_t end, Range load, Visit visit) {
    uint64_t number = 0;
    for_each_bucket(load, [&](uint64_t youngest) { number = std::max(number, youngest); });
    const bool wide = load.size() > Store::kWidestBypass;
    uint64_t lacking = wide ? ~uint64_t{0} : mask_of(load, load);
    for (number = std::min(number, end - 1); number >= head() && lacking; --number) {
      Store& store = (*this)[number];
      if (!store.range.overlaps(load)) continue;
      const uint64_t bytes = wide ? lacking : lacking & mask_of(store.range, load);
      if (bytes && visit(number, store, bytes) && !wide) lacking &= ~bytes;
    }
    return !lacking;
  }

  // What a load got at cycle `then`, if stores that had not executed make that differ from
  // `memory`. Returns the oldest such store.
  const Store* stale_value(uint64_t end, Range load, Cycle then, const Memory& memory,
                           Store::Value& value) {
    const Store* bypassed = nullptr;
    if (load.size() > Store::kWidestBypass) return bypassed;
    for_each_source(end, load, [&](uint64_t, const Store& store, uint64_t bytes) {
      if (store.executed <= then || store.range.size() > Store::kWidestBypass) return true;
      if (!bypassed) memory.read(load.begin, std::span(value).first(load.size()));
      bypassed = &store;
      for_each_register(
          bytes, [&](int i) { value[i] = store.overwritten[load.begin + i - store.range.begin]; });
      return false;
    });
    return bypassed;
  }

 private:
  static constexpr size_t kBuckets = 128, kBucketBytes = 8;

  // The bytes of `load` that lie in `range`.
  static uint64_t mask_of(Range range, Range load) {
    const Address begin = std::max(range.begin, load.begin), end = std::min(range.end, load.end);
    return ~uint64_t{0} >> (64 - (end - begin)) << (begin - load.begin);
  }

  template <typename Visit>
  void for_each_bucket(Range range, Visit visit) {
    const Address first = range.begin / kBucketBytes;
    for (Address word = first; word * kBucketBytes < range.end && word < first + kBuckets; ++word) {
      visit(youngest_[word % kBuckets]);
    }
  }

  // By a hash of the address, no store is younger than this. Most loads then need no search.
  std::array<uint64_t, kBuckets> youngest_{};
};

}  // namespace seqct
