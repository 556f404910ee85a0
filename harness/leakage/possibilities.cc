#include "harness/leakage/possibilities.h"

#include <cmath>

namespace seqct::leakage {
namespace {

// log2 of the number of ways to pick between `fewest` and `most` of `n` things.
double subset_bits(uint64_t n, uint64_t fewest, uint64_t most) {
  double total = -INFINITY, term = 0;
  for (uint64_t k = 0; k <= std::min(n, most); ++k) {
    if (k >= fewest) {
      total = std::max(total, term) + std::log2(1 + std::exp2(-std::abs(total - term)));
    }
    term += std::log2(static_cast<double>(n - k) / (k + 1));
  }
  return total;
}

}  // namespace

double Choice::bits() const { return std::log2(units.size() + optional); }

Possibilities::Entry Possibilities::ages_of(Address line) const {
  const auto& entries = sets_[geometry_.set_of(line)].entries;
  const auto found = std::ranges::lower_bound(entries, line, {}, &Entry::line);
  if (found != entries.end() && found->line == line) return *found;
  return {line, geometry_.ways, geometry_.ways};
}

void Possibilities::touch_line(const Choice& choice) {
  line_bits_ += choice.bits();
  optional_ += choice.optional;
  classify(choice);
  by_set_ = choice.units;
  const auto set_of = [&](Address line) { return geometry_.set_of(line); };
  std::ranges::sort(by_set_, {}, [&](Address line) { return std::pair(set_of(line), line); });
  for (auto first = by_set_.begin(); first != by_set_.end();) {
    const auto last = std::ranges::upper_bound(first, by_set_.end(), set_of(*first), {}, set_of);
    const std::span<const Address> lines(first, last);
    update(sets_[set_of(*first)], lines, !choice.optional && lines.size() == by_set_.size());
    first = last;
  }
}

void Possibilities::classify(const Choice& choice) {
  bool hits = true, misses = !choice.optional, is_cold = true;
  for (Address line : choice.units) {
    const Entry ages = ages_of(line);
    hits &= ages.oldest < geometry_.ways;
    misses &= ages.youngest == geometry_.ways;
    is_cold &= !sets_[geometry_.set_of(line)].may_have_evicted;
  }
  if (hits || misses) return;
  ++(is_cold ? cold_ : open_);
  for (Address line : choice.units) {
    if (is_cold && ages_of(line).oldest == geometry_.ways) cold_lines_.insert(line);
  }
}

// One of `lines` is used, or, unless `surely_here`, nothing in this set is.
void Possibilities::update(Set& set, std::span<const Address> lines, bool surely_here) {
  const uint32_t absent = geometry_.ways;
  uint32_t youngest = absent, oldest = 0;
  std::vector<Entry> fresh;
  for (Address line : lines) {
    const Entry ages = ages_of(line);
    youngest = std::min(youngest, ages.youngest);
    oldest = std::max(oldest, ages.oldest);
    if (ages.youngest == absent) fresh.push_back(ages);
  }
  auto& entries = set.entries;
  const auto added = entries.insert(entries.end(), fresh.begin(), fresh.end());
  std::ranges::inplace_merge(entries, added, {}, &Entry::line);
  set.most_occupied = std::min<size_t>(set.most_occupied + (oldest == absent), entries.size());
  set.may_have_evicted |= set.most_occupied > absent;

  uint32_t certain = 0;
  for (Entry& entry : entries) {
    // A line cannot be older than the number of others that could be in its set.
    entry.oldest += entry.oldest < oldest && entry.oldest + 1 < set.most_occupied;
    entry.youngest += surely_here && entry.youngest <= youngest;
    if (std::ranges::binary_search(lines, entry.line)) {
      entry.youngest = 0;
      if (surely_here && lines.size() == 1) entry.oldest = 0;
    }
    certain += entry.oldest < absent;
  }
  std::erase_if(entries, [&](const Entry& entry) { return entry.youngest >= absent; });
  const uint32_t after_miss = std::min(absent, set.least_occupied + (youngest == absent));
  set.least_occupied = std::max(certain, surely_here ? after_miss : set.least_occupied);
}

PerAttacker<double> Possibilities::bits() const {
  PerAttacker<double> bits{};
  for (const Set& set : sets_) {
    const uint64_t most = std::min(set.most_occupied, geometry_.ways);
    const uint64_t certain = std::ranges::count_if(
        set.entries, [&](const Entry& entry) { return entry.oldest < geometry_.ways; });
    bits[kAcc] +=
        subset_bits(set.entries.size() - certain, set.least_occupied - certain, most - certain);
    bits[kAccd] += std::log2(most - set.least_occupied + 1);
  }
  const uint64_t cold_misses = std::min<uint64_t>(cold_, cold_lines_.size());
  bits[kTrace] = subset_bits(cold_, 0, cold_misses) + open_ + optional_;
  bits[kTime] = std::log2(cold_misses + open_ + 1) + std::log2(optional_ + 1);
  // Whatever the cache shows follows from the sequence of lines.
  for (double& each : bits) each = std::min(each, line_bits_);
  bits[kPages] = page_bits_;
  return bits;
}

}  // namespace seqct::leakage
