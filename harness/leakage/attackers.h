// What each attacker of HyCaMi §2, and one who sees pages, observes of a single run.
#pragma once

#include <array>

#include "hardware/embedded/cache.h"

namespace seqct::leakage {

enum Attacker : uint8_t { kAcc, kAccd, kTrace, kTime, kPages, kAttackerCount };

template <typename T>
using PerAttacker = std::array<T, kAttackerCount>;

// An LRU data cache that is empty when the run starts. `sets` and `line_bytes` are powers of two.
struct Geometry {
  uint32_t sets = 64;
  uint32_t ways = 8;
  uint32_t line_bytes = 64;
  uint32_t hit_cycles = 4;
  uint32_t miss_cycles = 200;

  size_t set_of(Address address) const { return address / line_bytes & (sets - 1); }
};

// Calls `visit` with the start of each line or page that `range` touches.
template <typename Visit>
void for_each_unit(Range range, Address unit, Visit visit) {
  const Address first = range.begin & -unit;
  for (Address offset = 0; offset < range.end - first; offset += unit) visit(first + offset);
}

class Attackers {
 public:
  explicit Attackers(const Geometry& geometry)
      : geometry_(geometry),
        cache_(size_t{geometry.sets} * geometry.ways, geometry.ways, geometry.line_bytes) {}

  void start();
  void execute(Range instruction);
  void access(Range range);
  void flush(Address address);

  // Equal observations have equal digests.
  const PerAttacker<uint64_t>& digests() const { return seen_; }

 private:
  void touch(Address line);
  void count(Address line, int change);
  void see_pages(Range range, Address& last);

  const Geometry geometry_;
  Cache cache_;
  PerAttacker<uint64_t> seen_{};
  Address code_page_ = 0, data_page_ = 0;
};

}  // namespace seqct::leakage
