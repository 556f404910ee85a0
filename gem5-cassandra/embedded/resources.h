// The back end's finite resources, for timing in program order.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "machine/types.h"

namespace seqct {

// Entries are taken and freed in order, as in the ROB and the load queue.
class InOrderQueue {
 public:
  explicit InOrderQueue(size_t entries) : entries_(entries), freed_(std::bit_ceil(entries)) {}

  Cycle free_at(uint64_t number) const {
    return number < entries_ ? 0 : freed_[(number - entries_) & (freed_.size() - 1)];
  }
  void put(uint64_t number, Cycle freed) { freed_[number & (freed_.size() - 1)] = freed; }

 private:
  const size_t entries_;
  std::vector<Cycle> freed_;
};

// Entries are freed in any order.
class IssueQueue {
 public:
  explicit IssueQueue(size_t entries) : entries_(entries) {}

  void clear() { leaving_.clear(); }
  // The first cycle from `now` with a free entry. `now` must not go back between calls.
  Cycle free_from(Cycle now) {
    while (!leaving_.empty() && (leaving_.front() <= now || leaving_.size() >= entries_)) {
      now = std::max(now, leaving_.front());
      std::ranges::pop_heap(leaving_, std::greater{});
      leaving_.pop_back();
    }
    return now;
  }
  void put(Cycle leaves) {
    leaving_.push_back(leaves);
    std::ranges::push_heap(leaving_, std::greater{});
  }

 private:
  const size_t entries_;
  std::vector<Cycle> leaving_;
};

// Counts the operations that start in each cycle, by kind of port.
class Ports {
 public:
  static constexpr size_t kKinds = 8;

  void clear() { base_ += latest_ + 1, latest_ = 0; }
  // Takes one of `count` ports of `kind` in the first cycle from `ready` that has one.
  Cycle take(size_t kind, uint32_t count, Cycle ready) {
    for (;; ++ready) {
      Usage& usage = usage_[ready % usage_.size()];
      if (usage.cycle != base_ + ready) usage = {base_ + ready};
      if (usage.taken[kind] == count) continue;
      ++usage.taken[kind];
      latest_ = std::max(latest_, ready);
      return ready;
    }
  }

 private:
  struct Usage {
    Cycle cycle = 0;
    std::array<uint8_t, kKinds> taken{};
  };

  std::array<Usage, 1024> usage_;
  Cycle base_ = 0;  // Sets the runs' cycles apart, so that nothing needs clearing.
  Cycle latest_ = 0;
};

}  // namespace seqct
