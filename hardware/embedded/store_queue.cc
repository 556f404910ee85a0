#include "hardware/embedded/store_queue.h"

#include <bit>

namespace seqct {
namespace {

template <typename Table, typename Visit>
void for_each_bucket(Table& table, Range range, Visit visit) {
  for (Address word = range.begin / 8; word * 8 < range.end; ++word) {
    visit(table[word % table.size()]);
  }
}

}  // namespace

// Wrong-path stores must not overwrite the records of older ones that are still needed.
StoreQueue::StoreQueue(size_t entries) : entries_(entries), ring_(std::bit_ceil(2 * entries + 1)) {}

void StoreQueue::put(uint64_t number, const Store& store) {
  ring_[number & (ring_.size() - 1)] = store;
  for_each_bucket(latest_drain_, store.range,
                  [&](Cycle& latest) { latest = std::max(latest, store.drained); });
}

StoreQueue::Match StoreQueue::match(uint64_t stores, Range load, Cycle now,
                                    const Memory& memory) const {
  Match match;
  bool in_flight = false;
  for_each_bucket(latest_drain_, load, [&](Cycle latest) { in_flight |= latest > now; });
  if (!in_flight) return match;

  uint32_t missing = (uint32_t{1} << std::min<size_t>(load.size(), kWidestBypass + 1)) - 1;
  for (uint64_t age = 1; age <= std::min<uint64_t>(stores, entries_) && missing; ++age) {
    const Store& store = at(stores - age);
    if (store.drained <= now || !store.range.overlaps(load)) continue;
    if (std::max(load.size(), store.range.size()) > kWidestBypass) {
      match.forwarded = std::max(match.forwarded, store.executed);
      continue;
    }
    const size_t first = std::max(store.range.begin, load.begin) - load.begin;
    const size_t end = std::min(store.range.end, load.end) - load.begin;
    const uint32_t bytes = missing & ((1 << end) - (1 << first));
    if (!bytes) continue;
    if (store.executed <= now) {
      missing &= ~bytes;
      continue;
    }
    if (!match.bypasses) {
      memory.read(load.begin, std::span(match.stale).first(load.size()));
      match.bypassed = store.range;
      match.bypassed_pc = store.pc;
    }
    match.bypasses = true;
    match.violation = std::min(match.violation, store.executed + 1);
    for (size_t i = first; i < end; ++i) {
      if (bytes >> i & 1) match.stale[i] = store.overwritten[load.begin + i - store.range.begin];
    }
  }
  match.covered = !missing;
  return match;
}

}  // namespace seqct
