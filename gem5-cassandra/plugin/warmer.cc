#include "gem5-cassandra/plugin/warmer.h"

namespace seqct {

Warmer::Warmer(Cpu& cpu, const Caches& caches, Guest& guest, const LoadRequest& load,
               const StartState& start)
    : cpu_(cpu), caches_(caches), guest_(guest), load_(load), start_(start) {
  if (!start.full) return;
  // The attacker's lines come from the end of memory.
  gem5::Addr line = ram_of(cpu).range.end();
  for (Level level : {Level::kL1d, Level::kL1i}) {
    const size_t count = line_count_of(*caches[static_cast<int>(level)]);
    for (size_t i = 0; i < count; ++i) put(level, line -= kLineSize, false);
  }
}

void Warmer::before_access(Level first, Range range) {
  for (Address line = line_of(range.begin); !has_all_ && line < range.end; line += kLineSize) {
    if (touched_.insert(line).second) bring(first, line);
  }
}

void Warmer::bring_all() {
  has_all_ = true;
  for (Address line : load_.data_lines) bring(Level::kL1d, line);
  for (Address line : load_.code_lines) bring(Level::kL1i, line);
}

void Warmer::bring(Level first, Address line) {
  const bool is_code = first == Level::kL1i;
  if (is_code ? !start_.holds_code() : !start_.holds_data(line, load_.program.slots)) return;
  const std::optional<gem5::Addr> physical = guest_.physical_address(line);
  // A prefetcher may have asked for it already.
  const auto knows = [&](gem5::BaseCache* cache) { return has_asked_for(*cache, *physical); };
  if (!physical || (!has_all_ && std::ranges::any_of(caches_, knows))) return;
  bringing_ = true;
  put(Level::kL2, *physical, !is_code);
  if (!start_.full) put(first, *physical, !is_code);
  bringing_ = false;
}

void Warmer::put(Level level, gem5::Addr line, bool writable) {
  // LRU takes a line that was used at tick 0 for an empty one.
  const gem5::Tick now = gem5::curTick();
  gem5::curEventQueue()->setCurTick(std::max<gem5::Tick>(now, 1));
  install(*caches_[static_cast<int>(level)], cpu_, line, writable);
  gem5::curEventQueue()->setCurTick(now);
}

}  // namespace seqct
