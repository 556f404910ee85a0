#include "hardware/embedded/predictor.h"

#include <utility>

namespace seqct {

Predictor::Predictor(const CoreConfig& config)
    : config_(config), counters_(kHistoryLengths.size() * kTableSize), btb_(config.btb_entries) {}

void Predictor::reset(const StartState& start) {
  start_ = &start;
  ++epoch_;
  for (const auto& [pc, target] : start.targets) {
    btb_[pc % config_.btb_entries] = {epoch_, btb_tag(pc), target};
  }
}

Predictor::Place Predictor::place_in(int table, Address pc, Directions history) {
  if (table == 0) return {pc % kTableSize, 0};
  const auto recent = history << (128 - kHistoryLengths[table]);
  const uint64_t hash =
      scramble(pc + (recent >> 64) + static_cast<uint64_t>(recent) * kGoldenRatio);
  return {table * kTableSize + hash % kTableSize, static_cast<uint16_t>(hash >> 52)};
}

int Predictor::provider(int limit, Address pc, Directions history) const {
  int table = limit - 1;
  for (; table >= 0; --table) {
    const Place place = place_in(table, pc, history);
    if (counters_[place.index].epoch == epoch_ && counters_[place.index].tag == place.tag) break;
  }
  return table;
}

bool Predictor::direction_from(int table, Address pc, Directions history) const {
  if (table < 0) return start_->predicts_taken(pc);
  return counters_[place_in(table, pc, history).index].value >= 0;
}

Address Predictor::btb_tag(Address pc) const {
  return pc / config_.btb_entries & ((Address{1} << config_.btb_tag_bits) - 1);
}

Predictor::Prediction Predictor::predict(const Branch& branch, const History& history) const {
  if (config_.straight_line && can_be_run_past(branch.kind)) return {branch.fall_through};
  if (branch.kind == BranchKind::kReturn && history.returns.top()) return {history.returns.top()};
  if (branch.kind == BranchKind::kConditional &&
      !direction_from(provider(kHistoryLengths.size(), branch.pc, history.directions), branch.pc,
                      history.directions)) {
    return {branch.fall_through};
  }
  const Target& target = btb_[branch.pc % config_.btb_entries];
  const bool hit = target.epoch == epoch_ && target.tag == btb_tag(branch.pc);
  if (branch.encoded_target) {
    return {branch.encoded_target, !hit || target.address != branch.encoded_target};
  }
  return {hit ? target.address : branch.fall_through};
}

void Predictor::train(const Branch& branch, Directions history, Address target) {
  const bool taken = target != branch.fall_through;
  if (branch.kind == BranchKind::kConditional) train_direction(branch.pc, history, taken);
  if (taken) btb_[branch.pc % config_.btb_entries] = {epoch_, btb_tag(branch.pc), target};
}

void Predictor::train_direction(Address pc, Directions history, bool taken) {
  const int table = provider(kHistoryLengths.size(), pc, history);
  const bool predicted = direction_from(table, pc, history);
  Counter& counter = counters_[place_in(std::max(table, 0), pc, history).index];
  if (table < 0) counter = {epoch_, 0, static_cast<int8_t>(predicted ? 0 : -1)};
  if (table > 0 && direction_from(provider(table, pc, history), pc, history) != predicted) {
    counter.useful = predicted == taken;
  }
  const int bound = table > 0 ? 4 : 2;
  counter.value = std::clamp(counter.value + (taken ? 1 : -1), -bound, bound - 1);
  if (predicted == taken) return;
  for (size_t longer = std::max(table, 0) + 1; longer < kHistoryLengths.size(); ++longer) {
    const Place place = place_in(longer, pc, history);
    Counter& victim = counters_[place.index];
    if (victim.epoch == epoch_ && std::exchange(victim.useful, false)) continue;
    victim = {epoch_, place.tag, static_cast<int8_t>(taken ? 0 : -1)};
    break;
  }
}

void Predictor::advance(const Branch& branch, Address target, bool pushes_return,
                        History& history) {
  history.directions = history.directions << 1 | (target != branch.fall_through);
  if (branch.kind == BranchKind::kReturn) history.returns.pop();
  if (pushes_return) history.returns.push(branch.fall_through);
}

}  // namespace seqct
