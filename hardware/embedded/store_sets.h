// The memory dependence predictor (Chrysos and Emer): a load that has bypassed a store joins its
// set, and from then on waits for the stores of that set.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "machine/types.h"

namespace seqct {

class StoreSets {
 public:
  void clear() {
    if (executed_.size() > 1) sets_.fill(kNoSet);
    executed_.assign(1, 0);
  }

  // The stores of a set wait for each other too.
  Cycle wait_of(Address pc) const { return executed_[sets_[index_of(pc)]]; }

  void note_store(Address pc, Cycle executed) {
    if (const auto set = sets_[index_of(pc)]) executed_[set] = std::max(executed_[set], executed);
  }

  void note_violation(Address load, Address store) {
    auto &first = sets_[index_of(load)], &second = sets_[index_of(store)];
    if (first == kNoSet && second == kNoSet) {
      first = executed_.size();
      executed_.push_back(0);
    }
    first = second = first && second ? std::min(first, second) : first + second;
  }

 private:
  static constexpr uint16_t kNoSet = 0;

  size_t index_of(Address pc) const { return pc / 4 % sets_.size(); }

  std::array<uint16_t, 1024> sets_{};
  std::vector<Cycle> executed_;  // For each set, when its latest store executes.
};

}  // namespace seqct
