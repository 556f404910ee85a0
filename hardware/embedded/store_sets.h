// The memory dependence predictor (Chrysos and Emer): a load that has bypassed a store joins its
// set, and from then on waits for the stores of that set, which wait for each other too.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "machine/types.h"

namespace seqct {

class StoreSets {
 public:
  static constexpr uint16_t kNoSet = 0;

  void clear() {
    if (latest_.size() > 1) sets_.fill(kNoSet);
    latest_.assign(1, 0);
  }

  uint16_t set_of(Address pc) const { return sets_[index_of(pc)]; }
  // The number of the set's latest store, or 0.
  uint64_t latest_of(uint16_t set) const { return latest_[set]; }
  void set_latest(uint16_t set, uint64_t store) {
    if (set != kNoSet) latest_[set] = store;
  }

  void note_violation(Address load, Address store) {
    auto &first = sets_[index_of(load)], &second = sets_[index_of(store)];
    if (first == kNoSet && second == kNoSet) {
      first = latest_.size();
      latest_.push_back(0);
    }
    first = second = first && second ? std::min(first, second) : first + second;
  }

 private:
  size_t index_of(Address pc) const { return pc / 4 % sets_.size(); }

  std::array<uint16_t, 1024> sets_{};
  std::vector<uint64_t> latest_;
};

}  // namespace seqct
