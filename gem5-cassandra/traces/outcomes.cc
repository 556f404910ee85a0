#include "gem5-cassandra/traces/outcomes.h"

#include <algorithm>

namespace seqct {

Outcomes Outcomes::prefix(uint64_t length) const {
  Outcomes result;
  for (const Run& run : runs_) {
    if (result.length_ == length) break;
    result.add(run.target, std::min(run.count, length - result.length_));
  }
  return result;
}

bool Outcomes::follows(const Outcomes& period) const {
  if (period.runs_.size() <= 1) {
    return runs_.empty() ||
           (runs_.size() == period.runs_.size() && runs_[0].target == period.runs_[0].target);
  }
  size_t index = 0;
  uint64_t available = period.runs_[0].count;
  for (Run run : runs_) {
    while (run.count) {
      if (period.runs_[index].target != run.target) return false;
      const uint64_t matched = std::min(run.count, available);
      run.count -= matched;
      if ((available -= matched) == 0) {
        index = (index + 1) % period.runs_.size();
        available = period.runs_[index].count;
      }
    }
  }
  return true;
}

Outcomes Outcomes::root() const {
  if (runs_.size() <= 1) return prefix(1);
  // Where the period starts and ends with one target, each join merges two runs.
  const size_t changes = runs_.size() - (runs_.front().target == runs_.back().target);
  for (size_t period_runs = 2; period_runs <= changes / 2; ++period_runs) {
    const size_t copies = changes / period_runs;
    if (changes % period_runs || length_ % copies) continue;
    Outcomes candidate = prefix(length_ / copies);
    if (follows(candidate)) return candidate;
  }
  return *this;
}

}  // namespace seqct
