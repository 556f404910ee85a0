// Stores from fetch until they reach the cache, and what a load finds among them.
#pragma once

#include <algorithm>
#include <array>

#include "hardware/embedded/dataflow.h"
#include "machine/memory.h"

namespace seqct {

struct Store {
  // Wider accesses (x87 and SSE state images) never bypass and are never bypassed.
  static constexpr size_t kWidestBypass = 64;
  using Value = std::array<uint8_t, kWidestBypass>;

  Range range;                 // From its first byte to its last. Empty if it faults.
  SmallList<Range, 16> parts;  // Only a scatter has more than one.
  Address pc;
  Sequence sequence;
  Cycle located, executed, drained;  // Each is kNever until it is known.
  MicroOpId data;                    // The operation that executes it.
  MicroOpId all;  // Finishes when it and every older store have done what loads wait for.
  // Its set in the memory dependence predictor, and the store of that set before it.
  uint16_t set;
  uint64_t before_in_set;
  Value overwritten;  // Of each part in turn.

  bool is_too_wide() const { return parts.size() == 1 && range.size() > kWidestBypass; }
  bool overlaps(Range other) const {
    return range.overlaps(other) &&
           std::ranges::any_of(parts, [&](Range part) { return part.overlaps(other); });
  }
  uint8_t overwritten_at(Address address) const {
    const Range* part = parts.begin();
    size_t offset = 0;
    for (; !part->contains(address); ++part) offset += part->size();
    return overwritten[offset + address - part->begin];
  }
};

class StoreQueue : public Ring<Store> {
 public:
  using Ring::Ring;

  void clear() { Ring::clear(), youngest_.fill(0); }

  void forget_parts(uint64_t number) {
    Store& store = (*this)[number];
    store.range = {};
    store.parts.clear();
  }
  // Call before the Machine carries out the store.
  void add_part(uint64_t number, Range part, const Memory& memory) {
    Store& store = (*this)[number];
    const size_t offset = store.parts.size() * part.size();  // A scatter's are of one size.
    store.range = {offset ? std::min(store.range.begin, part.begin) : part.begin,
                   std::max(store.range.end, part.end)};
    store.parts.push_back(part);
    if (offset + part.size() <= Store::kWidestBypass) {
      memory.read(part.begin, std::span(store.overwritten).subspan(offset, part.size()));
    }
    for_each_bucket(part, [&](uint64_t& youngest) { youngest = std::max(youngest, number); });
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
      if (!store.overlaps(load)) continue;
      const uint64_t bytes = wide ? lacking : lacking & mask_of(store, load);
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
      if (store.executed <= then || store.is_too_wide()) return true;
      if (!bypassed) memory.read(load.begin, std::span(value).first(load.size()));
      bypassed = &store;
      for_each_register(bytes, [&](int i) { value[i] = store.overwritten_at(load.begin + i); });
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

  static uint64_t mask_of(const Store& store, Range load) {
    uint64_t bytes = 0;
    for (Range part : store.parts) bytes |= part.overlaps(load) ? mask_of(part, load) : 0;
    return bytes;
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
