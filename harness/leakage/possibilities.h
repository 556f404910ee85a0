// Counts, from above, what attackers can observe of a fixed sequence of accesses when each may go
// to any of several lines. The cache is followed by LRU must and may analysis (Ferdinand and
// Wilhelm).
#pragma once

#include <set>

#include "harness/leakage/attackers.h"

namespace seqct::leakage {

// An access to exactly one of `units`, which are distinct lines or pages. If it is `optional`, it
// may also not happen, like the second half of a load that straddles lines for some secrets only.
struct Choice {
  std::vector<Address> units;
  bool optional = false;

  double bits() const;
};

class Possibilities {
 public:
  explicit Possibilities(const Geometry& geometry) : geometry_(geometry), sets_(geometry.sets) {}

  void touch_line(const Choice& choice);
  void touch_page(const Choice& choice) { page_bits_ += choice.bits(); }

  // Base-2 logarithms of upper bounds on the number of observations.
  PerAttacker<double> bits() const;

 private:
  // A line that may be cached, with the bounds of its age. An age of `ways` means absent.
  struct Entry {
    Address line;
    uint32_t youngest, oldest;
  };
  struct Set {
    std::vector<Entry> entries;  // Sorted by line.
    uint32_t least_occupied = 0, most_occupied = 0;
    bool may_have_evicted = false;
  };

  Entry ages_of(Address line) const;
  void classify(const Choice& choice);
  void update(Set& set, std::span<const Address> lines, bool surely_here);

  const Geometry geometry_;
  std::vector<Set> sets_;
  std::vector<Address> by_set_;
  double line_bits_ = 0, page_bits_ = 0;
  uint64_t optional_ = 0;
  // Accesses that may hit or miss. A cold one can only miss on the first use of a line.
  uint64_t open_ = 0, cold_ = 0;
  std::set<Address> cold_lines_;
};

}  // namespace seqct::leakage
