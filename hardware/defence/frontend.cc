#include "hardware/defence/frontend.h"

namespace seqct {

using enum Steering::By;

void Frontend::reset(const Design& design, std::span<const Range> crypto, const TraceSet& traces) {
  design_ = &design;
  crypto_ = crypto;
  traces_ = &traces;
  btu_->reset(traces);
  left_profile_ = kOnProfile;
  counters_ = {};
  recent_ = {};
}

void Frontend::locate(Address pc) const {
  const auto after = std::ranges::upper_bound(crypto_, pc, {}, &Range::begin);
  const Range before = after == crypto_.begin() ? Range{} : after[-1];
  recent_is_crypto_ = before.contains(pc);
  recent_ = recent_is_crypto_
                ? before
                : Range{before.end, after == crypto_.end() ? ~Address{0} : after->begin};
}

BranchRule Frontend::rule_at(Address pc) const {
  return is_crypto(pc) ? design_->crypto_branches : design_->other_branches;
}

// A return that is not predicted never pops, so its call must not push.
bool Frontend::pushes_return(const Branch& branch, Address target) const {
  return branch.is_call() && rule_at(target) == BranchRule::kPredict;
}

Steering Frontend::steer(const Branch& branch, Sequence sequence, Cycle now) {
  switch (rule_at(branch.pc)) {
    case BranchRule::kPredict:
      return {kPredictor};
    case BranchRule::kReplay:
      return replay(branch, sequence, now);
    default:
      return {branch.is_direct() ? kDecoder : kExecution};
  }
}

Steering Frontend::replay(const Branch& branch, Sequence sequence, Cycle now) {
  if (branch.is_direct()) return {kTrace, branch.encoded_target, now};
  const Hint* hint = traces_->find(branch.pc);
  if (!hint || hint->mark == Hint::Mark::kUntraced || left_profile_ != kOnProfile) {
    return {kExecution};
  }
  if (hint->mark == Hint::Mark::kSingleTarget) return {kTrace, branch.pc + hint->offset, now};
  const Btu::Answer answer = btu_->look_up(*hint, sequence, now);
  if (answer.ready == kNever) return {kExecution};
  return {kTrace, answer.target, answer.ready};
}

void Frontend::resolve(const Branch& branch, Sequence sequence, const Steering& steering,
                       Address target) {
  if (design_->crypto_branches != BranchRule::kReplay || branch.is_direct()) return;
  bool left = steering.target != target;
  if (steering.by != kTrace) {
    const Hint* hint = traces_->find(branch.pc);
    left = hint && hint->guarded && !std::ranges::count(hint->profiled_targets, target);
  }
  if (left) leave_profile(sequence);
}

void Frontend::commit(const Branch& branch, Sequence sequence, const Steering& steering,
                      Address target, Cycle now) {
  if (!is_crypto(branch.pc)) return;
  btu_->commit(sequence, now);
  ++counters_.crypto;
  if (steering.by != kTrace) return;
  ++counters_.replayed;
  if (steering.target != target && !counters_.replayed_wrongly++) {
    counters_.first_replayed_wrongly = branch.pc;
  }
}

void Frontend::squash_after(Sequence sequence) {
  btu_->squash_after(sequence);
  if (left_profile_ > sequence) left_profile_ = kOnProfile;
}

}  // namespace seqct
