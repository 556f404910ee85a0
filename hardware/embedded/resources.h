// The back end's finite resources, for timing in program order.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "machine/types.h"

namespace seqct {

// Entries are taken and freed in order, as in the ROB and the load queue.
class InOrderQueue {
 public:
  explicit InOrderQueue(size_t entries)
      : entries_(entries), mask_(std::bit_ceil(entries) - 1), freed_(mask_ + 1) {}

  Cycle free_at(uint64_t number) const {
    return number < entries_ ? 0 : freed_[(number - entries_) & mask_];
  }
  void put(uint64_t number, Cycle freed) { freed_[number & mask_] = freed; }

 private:
  const size_t entries_, mask_;
  std::vector<Cycle> freed_;
};

// Entries are freed in any order.
class IssueQueue {
 public:
  explicit IssueQueue(size_t entries) : entries_(entries) {}

  void clear() { leaving_.clear(), free_at_ = first_ = 0; }
  Cycle free_at() const { return free_at_; }
  void put(Cycle leaves) {
    leaving_.push_back(leaves);
    if (leaving_.size() >= entries_) put_in_order();
  }

 private:
  static constexpr size_t kSlack = 512;

  [[gnu::noinline]] void put_in_order() {
    if (leaving_.size() == entries_) {
      std::ranges::sort(leaving_);
    } else {
      // A younger instruction mostly leaves later, so its place is near the end.
      Cycle* place = &leaving_.back();
      const Cycle leaves = *place;
      for (; place != &leaving_[first_] && place[-1] > leaves; --place) place[0] = place[-1];
      *place = leaves;
      if (++first_ == kSlack)
        leaving_.erase(leaving_.begin(), leaving_.begin() + std::exchange(first_, 0));
    }
    free_at_ = leaving_[first_];
  }

  const size_t entries_;
  // Once the queue has filled: from `first_` on, the `entries_` latest departures, in order.
  std::vector<Cycle> leaving_;
  size_t first_ = 0;
  Cycle free_at_ = 0;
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
