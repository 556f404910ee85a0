#include "harness/attacker/repeats.h"

#include <utility>

namespace seqct {
namespace {

// Instructions that are kept on each side of something new. No default core has more in flight.
constexpr uint64_t kMargin = 1024;
constexpr size_t kMostEdges = 1 << 20;  // Any further one is new each time.

}  // namespace

bool Repeats::branched(const Branch& branch, Address target) {
  const uint64_t now = machine_.instructions();
  if (branch.is_call()) callers_.push_back(combine(callers_.back(), branch.pc));
  if (branch.kind == BranchKind::kReturn && callers_.size() > 1) callers_.pop_back();
  const uint64_t key = scramble(callers_.back() + branch.pc * kGoldenRatio + target);
  const auto edge = edges_.find(key);
  if (edge == edges_.end()) {
    if (edges_.size() < kMostEdges) edges_.emplace(key, 0);
    return interrupt(), true;
  }
  if (now - last_tick_ >= kMargin) {
    settled_ = std::exchange(at_last_tick_, longest_);
    last_tick_ = now;
  }
  if (edge->second < quiet_since_ + kMargin) {
    edge.value() = now;
  } else if (now - edge->second > longest_.instructions.size()) {
    longest_ = {target, {edge->second, now}};
  }
  return false;
}

void Repeats::interrupt() {
  if (settled_.instructions.size() >= kMargin) found_.push_back(settled_);
  longest_ = at_last_tick_ = settled_ = {};
  quiet_since_ = machine_.instructions();
}

}  // namespace seqct
