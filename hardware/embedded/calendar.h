// Which operations want to issue in each of the coming cycles. It lets the core skip idle ones.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "machine/types.h"

namespace seqct {

class Calendar {
 public:
  // An entry that is further ahead than this comes up early, and has to be added again.
  static constexpr Cycle kReach = 255;

  void clear() { drop_from(0); }

  void add(uint64_t operation, Cycle cycle, Cycle now) {
    const size_t day = std::min(cycle, now + kReach) % kDays;
    used_[day / 64] |= uint64_t{1} << day % 64;
    std::vector<uint64_t>& entries = days_[day];
    entries.push_back(operation);
    uint64_t* place = &entries.back();
    for (; place != entries.data() && place[-1] > operation; --place) place[0] = place[-1];
    *place = operation;
  }

  // Oldest first. `visit` may add younger operations to this same cycle.
  template <typename Visit>
  void take(Cycle now, Visit visit) {
    const size_t day = now % kDays;
    std::vector<uint64_t>& entries = days_[day];
    for (size_t i = 0; i < entries.size(); ++i) visit(entries[i]);
    entries.clear();
    used_[day / 64] &= ~(uint64_t{1} << day % 64);
  }

  Cycle next_after(Cycle now) const {
    for (Cycle cycle = now + 1; cycle <= now + kReach; cycle += 64 - cycle % 64) {
      if (const uint64_t days = used_[cycle % kDays / 64] >> cycle % 64) {
        return cycle + std::countr_zero(days);
      }
    }
    return kNever;
  }

  void drop_from(uint64_t operation) {
    for (size_t word = 0; word < used_.size(); ++word) {
      for (uint64_t days = used_[word]; days; days &= days - 1) {
        std::vector<uint64_t>& entries = days_[64 * word + std::countr_zero(days)];
        while (!entries.empty() && entries.back() >= operation) entries.pop_back();
        if (entries.empty()) used_[word] &= ~(days & -days);
      }
    }
  }

 private:
  static constexpr size_t kDays = kReach + 1;

  std::array<std::vector<uint64_t>, kDays> days_;
  std::array<uint64_t, kDays / 64> used_{};
};

}  // namespace seqct
