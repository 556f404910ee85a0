#include "hardware/traces/outcomes.h"

#include <algorithm>

namespace seqct {

void Outcomes::start_run(Address target) {
  if (tail_.size() == kBlockSize) {
    if (!overflowed()) blocks_.push_back(&*distinct_.insert(tail_).first);
    tail_.clear();
  }
  tail_.push_back({target, 0});
}

Outcomes Outcomes::prefix(uint64_t length) const {
  Outcomes result;
  for (size_t i = 0; i < size() && result.length_ < length; ++i) {
    result.add((*this)[i].target, std::min((*this)[i].count, length - result.length_));
  }
  return result;
}

bool Outcomes::follows(const Outcomes& period) const {
  if (period.size() <= 1) {
    return size() == 0 || (size() == period.size() && (*this)[0].target == period[0].target);
  }
  size_t index = 0;
  uint64_t available = period[0].count;
  for (size_t i = 0; i < size(); ++i) {
    for (Run run = (*this)[i]; run.count;) {
      if (period[index].target != run.target) return false;
      const uint64_t matched = std::min(run.count, available);
      run.count -= matched;
      if ((available -= matched) == 0) {
        index = index + 1 == period.size() ? 0 : index + 1;
        available = period[index].count;
      }
    }
  }
  return true;
}

Outcomes Outcomes::root() const {
  if (size() <= 1) return prefix(1);
  // Where the period starts and ends with one target, each join merges two runs.
  const size_t changes = size() - ((*this)[0].target == (*this)[size() - 1].target);
  for (size_t period_runs = 2; period_runs <= changes / 2; ++period_runs) {
    const size_t copies = changes / period_runs;
    if (changes % period_runs || length_ % copies) continue;
    Outcomes candidate = prefix(length_ / copies);
    if (follows(candidate)) return candidate;
  }
  return prefix(length_);
}

}  // namespace seqct
