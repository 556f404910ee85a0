#include "hardware/embedded/hierarchy.h"

namespace seqct {
namespace {

using enum Event::Kind;
using enum Level;

constexpr size_t kTlbAssociativity = 4;

Cache make_cache(const CacheConfig& config) {
  return {config.bytes / kLineSize, config.associativity, kLineSize};
}

}  // namespace

Hierarchy::Hierarchy(const CoreConfig& config, Recorder& recorder)
    : config_(config),
      recorder_(recorder),
      caches_{make_cache(config.l1d), make_cache(config.l1i), make_cache(config.l2),
              make_cache(config.l3)},
      latencies_{config.l1d.latency, config.l1i.latency, config.l2.latency, config.l3.latency},
      itlb_(config.tlb_entries, kTlbAssociativity, kPageSize),
      dtlb_(config.tlb_entries, kTlbAssociativity, kPageSize) {}

void Hierarchy::reset(const StartState& start, std::span<const Slot> slots) {
  start_ = start;
  slots_ = slots;
  for (Cache& cache : caches_) cache.clear();
  itlb_.clear();
  dtlb_.clear();
  mshrs_.assign(config_.mshrs, 0);
  touched_.clear();
}

bool Hierarchy::starts_cached(Address line, bool code) const {
  return code ? start_.holds_code() : start_.holds_data(line, slots_);
}

void Hierarchy::fill(Level level, Address line, Cycle ready) {
  recorder_.record(kFill, line, ready, level);
  if (const auto victim = cache(level).insert(line, ready)) {
    recorder_.record(kEvict, *victim, ready, level);
  }
}

Cycle Hierarchy::read(Level level, Address line, Cycle now) {
  const Cycle hit = now + latency(level);
  const Cycle dram = config_.dram_nanoseconds * config_.gigahertz;
  if (const Cache::Way* way = cache(level).find(line)) {
    // Instructions are timed in program order, so an older one may have asked at a later cycle.
    return std::clamp(way->ready, hit, hit + latency(kL2) + latency(kL3) + dram);
  }
  Cycle ready;
  if (level == kL3) {
    ready = hit + dram;
  } else if (level == kL2) {
    ready = read(kL3, line, hit);
  } else if (is_first_touch(line) && starts_cached(line, level == kL1i)) {
    // It was here all along, which is no event.
    if (const auto victim = cache(level).insert(line, 0))
      recorder_.record(kEvict, *victim, 0, level);
    if (!cache(kL2).find(line)) cache(kL2).insert(line, 0);
    return hit;
  } else if (level == kL1d) {
    Cycle& mshr = *std::ranges::min_element(mshrs_);
    ready = mshr = read(kL2, line, std::max(hit, mshr));
  } else {
    ready = read(kL2, line, hit);
  }
  fill(level, line, ready);
  return ready;
}

Cycle Hierarchy::translate(Cache& tlb, Event::Kind kind, Address line, Cycle now) {
  const Address page = page_of(line);
  recorder_.record(kind, page, now);
  const Cycle walked = now + config_.page_walk_latency;
  if (const Cache::Way* way = tlb.find(page)) return std::clamp(way->ready, now, walked);
  // Unless the core is cold, pages start in the TLB. The low bits keep them apart from lines.
  const bool present = is_first_touch(page | (&tlb == &itlb_ ? 1 : 2)) && start_.holds_code();
  tlb.insert(page, present ? 0 : walked);
  return present ? now : walked;
}

Cycle Hierarchy::translate_code(Address line, Cycle now) {
  return translate(itlb_, kTranslateCode, line, now);
}

Cycle Hierarchy::fetch(Address line, Cycle now) {
  now = translate_code(line, now);
  recorder_.record(kFetch, line, now);
  return read(kL1i, line, now);
}

Cycle Hierarchy::translate(Range range, Cycle now) {
  const Cycle first = translate(dtlb_, kTranslateData, range.begin, now);
  if (page_of(range.begin) == page_of(range.end - 1)) return first;
  return std::max(first, translate(dtlb_, kTranslateData, range.end - 1, now));
}

Cycle Hierarchy::access(Event::Kind kind, Range range, Cycle now) {
  Cycle done = now;
  for (Address line = line_of(range.begin); line < range.end; line += kLineSize) {
    recorder_.record(kind, line, now);
    done = std::max(done, read(kL1d, line, now));
  }
  return done;
}

Cycle Hierarchy::flush(Address line, Cycle now) {
  recorder_.record(kFlush, line, now);
  if (is_first_touch(line) && starts_cached(line, false)) recorder_.record(kEvict, line, now, kL1d);
  for (Level level : {kL1d, kL1i, kL2, kL3}) {
    if (cache(level).remove(line)) recorder_.record(kEvict, line, now, level);
  }
  return now + latency(kL1d) + latency(kL2) + latency(kL3);
}

bool Hierarchy::holds(Address line) {
  return cache(kL1d).find(line) || (!touched_.count(line) && starts_cached(line, false));
}

Cycle Hierarchy::access_l2(Address line, Cycle now) {
  if (is_first_touch(line) && start_.holds_code()) cache(kL2).insert(line, 0);
  return read(kL2, line, now);
}

}  // namespace seqct
