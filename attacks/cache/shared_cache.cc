#include "attacks/cache/shared_cache.h"

#include <array>

#include "hardware/embedded/cache.h"
#include "machine/random.h"

namespace seqct {
namespace {

constexpr Sharing kSharings[] = {
    {"inclusive", "three cores under one inclusive LLC"},
    {.name = "non-inclusive",
     .description = "three cores under an LLC that does not evict from private caches",
     .inclusive = false},
    {.name = "split-llc",
     .description = "the ghost thread under another LLC",
     .ghost_shares_llc = false},
    {.name = "attacker-sibling",
     .description = "the attacker on the victim's core, and the ghost thread on another",
     .attacker_on_victims_core = true},
    {.name = "all-siblings",
     .description = "all three on one core",
     .attacker_on_victims_core = true,
     .ghost_on_victims_core = true},
};

constexpr Address kAttackersMemory = Address{1} << 56;  // Beyond any program's.

Cache cache_of(Level level) { return {level.bytes / kLineSize, level.associativity, kLineSize}; }

class Processor {
 public:
  Processor(const Sharing& sharing, Level private_level, Level last_level)
      : sharing_(sharing),
        probed_(sharing.attacker_on_victims_core ? private_level : last_level),
        private_{cache_of(private_level), cache_of(private_level)},
        last_{cache_of(last_level), cache_of(last_level)} {}

  void victim_reads(Address address) { read(0, line_of(address)); }
  void ghost_reads(Address address) { read(!sharing_.ghost_on_victims_core, line_of(address)); }

  // Between encryptions the victim's other work displaces the table. A ghost thread has none.
  void victim_does_other_work() { private_[0].clear(); }

  void prime(Address watched) {
    for (size_t way = 0; way < probed_.associativity; ++way) attacker_misses(watched, way);
  }

  // In the opposite order, so that one miss does not evict the line to be read next.
  Cycle probe(Address watched) {
    Cycle delay = 0;
    for (size_t way = probed_.associativity; way--;) {
      delay += attacker_misses(watched, way) * probed_.miss_penalty;
    }
    return delay;
  }

 private:
  size_t llc_of(size_t core) const { return sharing_.ghost_shares_llc ? 0 : core; }

  // Returns whether it missed the private cache.
  bool read(size_t core, Address line) {
    if (private_[core].find(line)) return false;
    read_llc(llc_of(core), line);
    private_[core].insert(line, 0);
    return true;
  }

  bool read_llc(size_t llc, Address line) {
    if (last_[llc].find(line)) return false;
    const auto evicted = last_[llc].insert(line, 0);
    for (size_t core = 0; core < private_.size(); ++core) {
      if (evicted && sharing_.inclusive && llc_of(core) == llc) private_[core].remove(evicted->tag);
    }
    return true;
  }

  // An attacker on another core is granted a way past its own private cache.
  bool attacker_misses(Address watched, size_t way) {
    const Address stride = probed_.bytes / probed_.associativity;
    const Address line = kAttackersMemory + way * stride + line_of(watched) % stride;
    return sharing_.attacker_on_victims_core ? read(0, line) : read_llc(0, line);
  }

  const Sharing& sharing_;
  const Level probed_;
  std::array<Cache, 2> private_;  // The victim's core is first.
  std::array<Cache, 2> last_;
};

}  // namespace

std::span<const Sharing> Sharing::all() { return kSharings; }

const Sharing& Sharing::named(std::string_view name) {
  return find_named(kSharings, name, "cache hierarchy");
}

std::vector<std::vector<Cycle>> prime_and_probe(const Sharing& sharing, Level private_level,
                                                Level last_level,
                                                const std::vector<Address>& watched,
                                                const std::vector<std::vector<Address>>& windows,
                                                const Noise& noise) {
  Processor processor(sharing, private_level, last_level);
  Random random(noise.seed);
  const auto make_noise = [&](uint64_t accesses) {
    for (const Range region : noise.regions) {
      const uint64_t lines = (line_of(region.end - 1) - line_of(region.begin)) / kLineSize + 1;
      for (uint64_t i = 0; i < accesses; ++i) {
        processor.ghost_reads(region.begin + kLineSize * random.below(lines));
      }
    }
  };
  std::vector<std::vector<Cycle>> delays;
  for (const std::vector<Address>& window : windows) {
    processor.victim_does_other_work();
    for (Address line : watched) processor.prime(line);
    make_noise(noise.accesses / 2);
    for (Address address : window) processor.victim_reads(address);
    make_noise(noise.accesses - noise.accesses / 2);
    std::vector<Cycle>& row = delays.emplace_back();
    for (Address line : watched) row.push_back(processor.probe(line));
  }
  return delays;
}

}  // namespace seqct
