#include "hardware/defence/btu.h"

#include <ranges>

namespace seqct {
namespace {

using enum BtuPort::Activity;

// Traces and checkpoints lie in pages of their own, beyond the reach of user programs. The odd
// number of lines between traces spreads them over the cache sets.
constexpr Address kCheckpointArea = 0xffff'8000'0000'0000;
constexpr Address kTraceArea = 0xffff'9000'0000'0000;
constexpr Address kTraceSpacing = (Address{1} << 28) + 3 * kLineSize;
constexpr Address kCheckpointBytes = 8;
constexpr Address kElementBytes = 8;

}  // namespace

Btu::Btu(const BtuConfig& config, BtuPort& port)
    : config_(config), port_(port), entries_(config.entries) {
  if (!config.entries || !config.associativity || config.entries % config.associativity) {
    throw std::invalid_argument("the BTU's associativity must divide its number of entries");
  }
}

void Btu::reset(const TraceSet& traces) {
  traces_ = &traces;
  for (Entry& entry : entries_) entry.hint = nullptr, entry.last_use = 0;
  checkpoints_.assign(traces.hints.size(), {});
  in_flight_.clear();
  counters_ = {};
}

Cursor& Btu::checkpoint_of(const Hint& hint) { return checkpoints_[&hint - traces_->hints.data()]; }

Address Btu::address_of_checkpoint(const Hint& hint) const {
  return kCheckpointArea + (&hint - traces_->hints.data()) * kCheckpointBytes;
}

Address Btu::address_of_element(const Hint& hint, uint64_t element) const {
  return kTraceArea + (&hint - traces_->hints.data()) * kTraceSpacing +
         element % hint.trace.elements.size() * kElementBytes;
}

std::span<Btu::Entry> Btu::set_of(const Hint& hint) {
  const size_t set = hint.pc % (config_.entries / config_.associativity);
  return std::span(entries_).subspan(set * config_.associativity, config_.associativity);
}

Btu::Entry* Btu::find(const Hint& hint) {
  const std::span<Entry> set = set_of(hint);
  const auto entry = std::ranges::find(set, &hint, &Entry::hint);
  return entry == set.end() ? nullptr : &*entry;
}

void Btu::evict(Entry& entry, Cycle now) {
  if (!entry.hint) return;
  ++counters_.evictions;
  port_.note(kEviction, entry.hint->pc, now);
  port_.access_traces(address_of_checkpoint(*entry.hint), now);
  write_checkpoint(*entry.hint, entry.committed);
  entry = {};
}

Btu::Entry& Btu::load(const Hint& hint, Cycle now) {
  ++counters_.misses;
  port_.note(kMiss, hint.pc, now);
  Entry& entry = *std::ranges::min_element(set_of(hint), {}, &Entry::last_use);
  evict(entry, now);
  entry.hint = &hint;
  entry.fetched = entry.committed = checkpoint_of(hint);
  // The checkpoint knows nothing of lookups that were in flight when the entry was evicted.
  for (const Lookup& lookup : in_flight_) {
    if (lookup.hint == &hint) entry.fetched = lookup.after;
  }
  // The checkpoint says which part of a long trace to read, so that has to wait for it.
  const Cycle checkpoint = port_.access_traces(address_of_checkpoint(hint), now);
  const Cycle elements =
      port_.access_traces(address_of_element(hint, entry.committed.elements_done),
                          hint.trace.is_short() ? now : checkpoint);
  entry.arrival.fill(std::max(checkpoint, elements));
  return entry;
}

Btu::Answer Btu::look_up(const Hint& hint, Sequence sequence, Cycle now) {
  Entry* entry = find(hint);
  if (entry) {
    ++counters_.hits;
    port_.note(kHit, hint.pc, now);
  } else {
    entry = &load(hint, now);
  }
  entry->last_use = ++uses_;
  const Cursor before = entry->fetched;
  const Address target = advance(hint, entry->fetched);
  in_flight_.push_back({sequence, &hint, before, entry->fetched});
  // A short trace rotates in its entry. A long one runs out 16 elements beyond the last commit.
  const bool present = hint.trace.is_short() ||
                       before.elements_done < entry->committed.elements_done + kElementsPerEntry;
  const Cycle arrival = entry->arrival[before.elements_done % kElementsPerEntry];
  return {target, present ? std::max(now, arrival) : kNever};
}

void Btu::commit(Sequence sequence, Cycle now) {
  for (; !in_flight_.empty() && in_flight_.front().sequence <= sequence; in_flight_.pop_front()) {
    const auto& [_, hint, before, after] = in_flight_.front();
    Entry* entry = find(*hint);
    entry ? void(entry->committed = after) : write_checkpoint(*hint, after);
    if (entry && after.elements_done != before.elements_done && !hint->trace.is_short()) {
      ++counters_.refills;
      entry->arrival[before.elements_done % kElementsPerEntry] = port_.access_traces(
          address_of_element(*hint, before.elements_done + kElementsPerEntry), now);
    }
  }
}

void Btu::squash_after(Sequence sequence) {
  for (; !in_flight_.empty() && in_flight_.back().sequence > sequence; in_flight_.pop_back()) {
    ++counters_.rollbacks;
    if (Entry* entry = find(*in_flight_.back().hint))
      undo(entry->fetched, in_flight_.back().before);
  }
}

void Btu::flush(Cycle now) {
  for (Entry& entry : entries_) evict(entry, now);
}

}  // namespace seqct
