#include "gem5-cassandra/plugin/bias.h"

namespace seqct {
namespace {

// Enough to fill the histories of gem5's other predictors, and then to saturate a counter.
constexpr int kTrainingRounds = 24;

void train(Bias::Predictor& predictor, const DynInstPtr& branch, bool taken) {
  const Address pc = pc_of(branch);
  const Address target = taken ? taken_side(branch).instAddr() : fall_through_of(branch);
  for (int round = 0; round < kTrainingRounds; ++round) {
    void* history = nullptr;
    predictor.lookup(0, pc, history);
    predictor.updateHistories(0, pc, false, taken, target, history);
    predictor.update(0, pc, taken, history, false, branch->staticInst, target);
  }
}

}  // namespace

void Bias::apply(Predictor& predictor, const DynInstPtr& branch) {
  const Address pc = pc_of(branch);
  const bool taken = state_.predicts_taken(pc);
  if (const auto counter = tage_counter_of(predictor, pc)) {
    if (done_.insert(*counter).second) set_tage_counter(predictor, *counter, taken);
  } else if (done_.insert(pc).second) {
    train(predictor, branch, taken);
  }
}

}  // namespace seqct
