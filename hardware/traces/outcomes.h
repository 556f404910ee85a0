// The outcomes of one branch in run-length form: the paper's vanilla trace (§4.2).
#pragma once

#include <set>
#include <vector>

#include "machine/types.h"

namespace seqct {

// A long trace repeats itself, so it is kept in blocks and each distinct block is stored once.
class Outcomes {
 public:
  struct Run {
    Address target;
    uint64_t count;

    auto operator<=>(const Run&) const = default;
  };

  Outcomes() = default;
  Outcomes(Outcomes&&) = default;
  Outcomes& operator=(Outcomes&&) = default;

  void add(Address target, uint64_t count = 1) {
    if (tail_.empty() || tail_.back().target != target) start_run(target);
    tail_.back().count += count;
    length_ += count;
  }

  // The number of outcomes, and of runs.
  uint64_t length() const { return length_; }
  size_t size() const { return blocks_.size() * kBlockSize + tail_.size(); }
  const Run& operator[](size_t index) const {
    return index / kBlockSize < blocks_.size() ? (*blocks_[index / kBlockSize])[index % kBlockSize]
                                               : tail_[index % kBlockSize];
  }
  // Too irregular to keep. Only `length` still holds.
  bool overflowed() const { return distinct_.size() > kMostBlocks; }

  Outcomes prefix(uint64_t length) const;
  // Whether repeating `period` for ever starts with these outcomes.
  bool follows(const Outcomes& period) const;
  // The shortest prefix that gives these outcomes when repeated a whole number of times.
  Outcomes root() const;

 private:
  static constexpr size_t kBlockSize = 120;  // A multiple of most short periods.
  static constexpr size_t kMostBlocks = 1 << 13;
  using Block = std::vector<Run>;

  void start_run(Address target);

  std::set<Block> distinct_;
  std::vector<const Block*> blocks_;
  Block tail_;
  uint64_t length_ = 0;
};

}  // namespace seqct
