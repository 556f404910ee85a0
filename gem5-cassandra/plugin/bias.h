// Gives a gem5 predictor the start state's bias. gem5's own start state predicts every branch not
// taken, which hides each leak that needs the other side.
#pragma once

#include <set>

#include "cpu/pred/bpred_unit.hh"
#include "gem5-cassandra/plugin/pipeline.h"
#include "hardware/backend/start_state.h"

namespace seqct {

class Bias {
 public:
  using Predictor = gem5::branch_prediction::BPredUnit;

  explicit Bias(const StartState& state) : state_(state) {}

  // Call before each lookup of a conditional branch. Only the first has an effect.
  void apply(Predictor& predictor, const DynInstPtr& branch);

 private:
  const StartState state_;
  std::set<uint64_t> done_;  // TAGE's counters, or the branches of another predictor.
};

}  // namespace seqct
