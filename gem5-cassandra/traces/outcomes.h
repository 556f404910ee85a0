// The outcomes of one branch in run-length form: the paper's vanilla trace (§4.2).
#pragma once

#include <vector>

#include "machine/types.h"

namespace seqct {

class Outcomes {
 public:
  struct Run {
    Address target;
    uint64_t count;

    bool operator==(const Run&) const = default;
  };

  void add(Address target, uint64_t count = 1) {
    if (runs_.empty() || runs_.back().target != target) runs_.push_back({target, 0});
    runs_.back().count += count;
    length_ += count;
  }

  const std::vector<Run>& runs() const { return runs_; }
  uint64_t length() const { return length_; }

  Outcomes prefix(uint64_t length) const;
  // Whether repeating `period` for ever starts with these outcomes.
  bool follows(const Outcomes& period) const;
  // The shortest prefix that gives these outcomes when repeated a whole number of times.
  Outcomes root() const;

  bool operator==(const Outcomes&) const = default;

 private:
  std::vector<Run> runs_;
  uint64_t length_ = 0;
};

}  // namespace seqct
