#include "hardware/embedded/hierarchy.h"

namespace seqct {
namespace {

using enum Event::Kind;
using enum Level;
using Asking = MemoryRequest::Kind;

constexpr size_t kTlbAssociativity = 4;
// Two lines in three levels. Only a window full of gathers has more.
constexpr size_t kEvictionsPerInstruction = 6;

Cache make_cache(const CacheConfig& config) {
  return {config.bytes / kLineSize, config.associativity, kLineSize};
}

Level first_level_of(const MemoryRequest& request) { return request.is_data() ? kL1d : kL1i; }

// The low bits keep the pages of each TLB apart from lines.
Address key_of_page(const MemoryRequest& request) {
  return page_of(request.line) | (request.kind == Asking::kCodeTranslation ? 1 : 2);
}

}  // namespace

Hierarchy::Hierarchy(const CoreConfig& config, Recorder& recorder)
    : config_(config),
      recorder_(recorder),
      caches_{make_cache(config.l1d), make_cache(config.l1i), make_cache(config.l2),
              make_cache(config.l3)},
      latencies_{config.l1d.latency, config.l1i.latency, config.l2.latency, config.l3.latency},
      itlb_(config.tlb_entries, kTlbAssociativity, kPageSize),
      dtlb_(config.tlb_entries, kTlbAssociativity, kPageSize),
      prefetcher_(config.prefetcher),
      evictions_(kEvictionsPerInstruction * config.rob_entries) {}

void Hierarchy::reset(const StartState& start, std::span<const Slot> slots, Defence* defence) {
  start_ = &start;
  slots_ = slots;
  for (Level level : {kL1d, kL1i, kL2, kL3}) {
    cache(level).clear(level < kL2 && start.full);
    cache(level).place_by(nullptr);
    if (defence)
      cache(level).place_by([=](Address line) { return defence->index_of(level, line); });
  }
  itlb_.clear();
  dtlb_.clear();
  mshrs_.assign(config_.mshrs, 0);
  prefetcher_.clear();
  prefetch_.reset();
  touched_.clear();
  evictions_.clear();
}

// The nearest cache that holds the line when the run starts.
std::optional<Level> Hierarchy::start_level_of(Level first, Address line) const {
  if (!(first == kL1d ? start_->holds_data(line, slots_) : start_->holds_code())) return {};
  return start_->full ? kL2 : first;
}

// Returns whether the line is now in `level`. It was there all along, so its fill is no event.
bool Hierarchy::bring_start_line(Level level, Address line, Cycle now) {
  const std::optional<Level> start =
      is_first_touch(line) ? start_level_of(level, line) : std::nullopt;
  if (!start) return false;
  if (!cache(kL2).find(line)) cache(kL2).insert(line, 0);
  if (start != level || level == kL2) return false;
  insert(level, line, 0, now);
  return true;
}

std::optional<CacheFill::Victim> Hierarchy::insert(Level level, Address line, Cycle ready,
                                                   Cycle now) {
  const std::optional<Cache::Way> way = cache(level).insert(line, ready);
  if (!way) return std::nullopt;
  recorder_.record(kEvict, way->tag, now, level);
  if (!evictions_.room()) evictions_.pop_front();
  const CacheFill::Victim victim{way->tag, way->last_use};
  evictions_.push() = {level, line, victim};
  return victim;
}

void Hierarchy::fill(Level level, Address line, Cycle ready) {
  recorder_.record(kFill, line, ready, level);
  fills_.push_back({level, line, insert(level, line, ready, ready), evictions_.tail()});
}

Cycle Hierarchy::read(Level level, Address line, Cycle now, Supplied supplied) {
  const Cycle hit = now + latency(level);
  if (const Cache::Way* way = cache(level).find(line)) return std::max(way->ready, hit);
  const Cycle ready = level == kL3 ? hit + dram_latency() : read(kL3, line, hit, supplied);
  fill(level, line, supplied.value_or(ready));
  return ready;
}

// The cycle until which the L1 data cache turns the request away, even if it would hit.
Cycle Hierarchy::blocked_until(const MemoryRequest& request) const {
  const bool may_block = config_.l1d_blocks && request.is_data() && request.can_retry;
  return may_block ? *std::ranges::min_element(mshrs_) : 0;
}

Answer Hierarchy::read_first_level(const MemoryRequest& request, Supplied supplied) {
  const Level level = first_level_of(request);
  const Address line = request.line;
  Cycle ready = request.now + latency(level);
  bool missed = false;
  fills_.clear();
  if (level == kL1i && config_.l1i_perfect) return {ready};
  if (const Cache::Way* way = cache(level).find(line)) {
    ready = std::max(ready, way->ready);
  } else if ((missed = !bring_start_line(level, line, request.now))) {
    if (level == kL1d && !supplied) {
      Cycle& mshr = *std::ranges::min_element(mshrs_);
      if (mshr > request.now && request.can_retry) return {mshr, Answer::Kind::kNoMshr};
      ready = mshr = read(kL2, line, std::max(ready, mshr), supplied);
    } else {
      ready = read(kL2, line, ready, supplied);
    }
    fill(level, line, supplied.value_or(ready));
  }
  if (prefetcher_.is_on() && (request.kind == Asking::kLoad || request.kind == Asking::kStore)) {
    prefetch_ = prefetcher_.train(request.pc, line, missed);
  }
  return {ready};
}

Cache& Hierarchy::tlb_for(const MemoryRequest& request) {
  return request.kind == Asking::kCodeTranslation ? itlb_ : dtlb_;
}

Cycle Hierarchy::translate(const MemoryRequest& request, Supplied supplied) {
  Cache& tlb = tlb_for(request);
  const Address page = page_of(request.line);
  ++translations_;
  recorder_.record(&tlb == &itlb_ ? kTranslateCode : kTranslateData, page, request.now);
  if (const Cache::Way* way = tlb.find(page)) return std::max(way->ready, request.now);
  // Unless the core is cold, pages start in the TLB.
  const bool present = is_first_touch(key_of_page(request)) && start_->holds_code();
  const Cycle ready =
      present ? request.now : supplied.value_or(request.now + config_.page_walk_latency);
  tlb.insert(page, ready);
  return ready;
}

Answer Hierarchy::access(const MemoryRequest& request) {
  if (request.is_translation()) return {translate(request, {})};
  if (request.kind == Asking::kStoreAddress) return fills_.clear(), Answer{request.now};
  if (const Cycle until = blocked_until(request); until > request.now)
    return fills_.clear(), Answer{until, Answer::Kind::kNoMshr};
  return read_first_level(request, {});
}

void Hierarchy::install(const MemoryRequest& request, Cycle ready) {
  request.is_translation() ? void(translate(request, ready))
                           : void(read_first_level(request, ready));
}

bool Hierarchy::holds(const MemoryRequest& request) {
  if (request.is_translation()) {
    return tlb_for(request).look_at(page_of(request.line)) ||
           (start_->holds_code() && !touched_.count(key_of_page(request)));
  }
  const Level level = first_level_of(request);
  return cache(level).look_at(request.line) ||
         (!touched_.count(request.line) && start_level_of(level, request.line) == level);
}

Cycle Hierarchy::arrival(const MemoryRequest& request) {
  Cycle cycle = request.now;
  if (request.is_translation()) {
    const Cache::Way* way = tlb_for(request).look_at(page_of(request.line));
    return way ? std::max(way->ready, cycle) : cycle + !holds(request) * config_.page_walk_latency;
  }
  const Level first = first_level_of(request);
  if (first == kL1i && config_.l1i_perfect) return cycle + latency(kL1i);
  for (Level level : {first, kL2, kL3}) {
    cycle += latency(level);
    if (const Cache::Way* way = cache(level).look_at(request.line))
      return std::max(way->ready, cycle);
    if (!touched_.count(request.line) && start_level_of(first, request.line) == level) return cycle;
  }
  return cycle + dram_latency();
}

Answer Hierarchy::peek(const MemoryRequest& request) {
  if (const Cycle until = blocked_until(request); until > request.now)
    return {until, Answer::Kind::kNoMshr};
  const Cycle ready = arrival(request);
  if (!request.is_data() || holds(request)) return {ready};
  Cycle& mshr = *std::ranges::min_element(mshrs_);
  if (mshr > request.now && request.can_retry) return {mshr, Answer::Kind::kNoMshr};
  mshr = std::max(mshr, request.now) + (ready - request.now);
  recorder_.record(kMshr, request.line, mshr);
  return {mshr};
}

size_t Hierarchy::free_mshrs(Cycle now) const {
  return std::ranges::count_if(mshrs_, [&](Cycle free_at) { return free_at <= now; });
}

// Rewrites the set's evictions since `fill` as they would have been without it. Returns the line
// that the set then has in its place, unless another fill has taken that place.
Hierarchy::Displaced Hierarchy::unwind(const CacheFill& fill) {
  Cache& target = cache(fill.level);
  Displaced displaced;
  if (fill.victim && fill.evictions > evictions_.head()) {
    displaced.victim = std::exchange(evictions_[fill.evictions - 1].victim, std::nullopt);
  }
  std::optional<CacheFill::Victim>& lost = displaced.victim;
  for (uint64_t next = std::max(fill.evictions, evictions_.head()); next < evictions_.tail();
       ++next) {
    auto& [level, line, victim, unused] = evictions_[next];
    if (!victim || level != fill.level || !target.share_a_set(line, fill.line)) continue;
    if (victim->line == fill.line) return victim = lost, Displaced{.is_taken = true};
    // A fill that brought the lost line back would have been a hit. It is now its own victim.
    if (victim->line != line &&
        (!lost || lost->line == line || lost->last_use < victim->last_use)) {
      std::swap(lost, victim);
    }
  }
  if (lost && !Cache::is_attackers(lost->line) && lost->line != fill.line &&
      target.look_at(lost->line))
    lost.reset();
  return displaced;
}

Cycle Hierarchy::undo(const CacheFill& fill, Cycle now) {
  Cache& target = cache(fill.level);
  const auto [victim, is_taken] = unwind(fill);
  if (is_taken) return 0;
  // It is there, unless it has been flushed.
  if (target.remove(fill.line)) recorder_.record(kEvict, fill.line, now, fill.level);
  if (!target.has_room_for(fill.line)) return 0;
  // The victim comes back from the next level, and so takes longer.
  const Cycle restoring = victim ? latency(fill.level < kL2 ? kL2 : kL3) : 0;
  const Cycle cycles = config_.instant_undo ? 0 : latency(fill.level) + restoring;
  if (!victim) return cycles;
  target.put_back({victim->line, now + cycles, victim->last_use}, fill.line);
  recorder_.record(kFill, victim->line, now + cycles, fill.level);
  return cycles;
}

Cycle Hierarchy::flush(Address line, Cycle now) {
  for (uint64_t number = evictions_.head(); number < evictions_.tail(); ++number) {
    auto& victim = evictions_[number].victim;
    if (victim && victim->line == line) victim.reset();
  }
  recorder_.record(kFlush, line, now);
  if (const auto level = is_first_touch(line) ? start_level_of(kL1d, line) : std::nullopt) {
    if (level == kL1d) recorder_.record(kEvict, line, now, kL1d);
    recorder_.record(kEvict, line, now, kL2);
  }
  for (Level level : {kL1d, kL1i, kL2, kL3}) {
    if (cache(level).remove(line)) recorder_.record(kEvict, line, now, level);
  }
  return now + latency(kL1d) + latency(kL2) + latency(kL3);
}

Cycle Hierarchy::access_l2(Address line, Cycle now) {
  fills_.clear();
  bring_start_line(kL2, line, now);
  return read(kL2, line, now, {});
}

void Hierarchy::report_replacement_state() {
  cache(kL1d).for_each_line(
      [&](Address line, uint64_t age) { recorder_.record(kHolds, line, age, kL1d); });
}

}  // namespace seqct
