// The execution units of one kind. Each takes an operation a cycle, unless one keeps it longer.
#pragma once

#include <algorithm>
#include <vector>

#include "hardware/backend/core_config.h"

namespace seqct {

class Units {
 public:
  explicit Units(const UnitConfig& config) : config_(config), free_at_(config.count) {}

  void clear() { std::ranges::fill(free_at_, 0), next_ = 0; }
  const UnitConfig& config() const { return config_; }
  Cycle free_at() const { return free_at_[next_]; }

  // A squash does not give the unit back.
  void take(Cycle until) {
    free_at_[next_] = until;
    // They are kept in the order in which they become free, which is nearly always in turn.
    for (size_t i = next_, placed = 1; placed < free_at_.size(); ++placed) {
      const size_t before = (i ? i : free_at_.size()) - 1;
      if (free_at_[before] <= until) break;
      std::swap(free_at_[before], free_at_[std::exchange(i, before)]);
    }
    if (++next_ == free_at_.size()) next_ = 0;
  }

 private:
  const UnitConfig config_;
  std::vector<Cycle> free_at_;
  size_t next_ = 0;
};

}  // namespace seqct
