// The partners of one input: others that the contract should not tell apart from it.
#pragma once

#include "contracts/model.h"
#include "machine/random.h"

namespace seqct {

class Partners {
 public:
  struct Partner {
    Input input;
    std::optional<ContractRun> run;  // If it took the model to choose the input.
  };

  // Runs `base` on the model, with taint.
  Partners(Machine& machine, Model& model, Input base);

  const Input& base() const { return base_; }
  const ContractRun& base_run() const { return base_run_; }

  // Taint follows whole words. This finds the bits of the exposed ones that the contract hides all
  // the same, by flipping them on the model, in at most `tries` runs.
  void find_hidden_bits(uint64_t tries, Random& random);

  // It differs in every word that is not exposed, and in the hidden bits found. Taint can err, so
  // a partner without a `run` may turn out not to be equivalent.
  Partner next(Random& random);

  bool is_equivalent(const ContractRun& run) const {
    return run.outcome.ending.finished() && run.trace.digest == base_run_.trace.digest;
  }

 private:
  void bisect(Range bits, Random& random);

  const Program& program_;
  Model& model_;
  Input base_;
  ContractRun base_run_;
  std::vector<Range> exposed_;    // In the input's bytes.
  std::optional<Input> flipped_;  // The base with all its hidden bits flipped.
  uint64_t tries_ = 0;
};

}  // namespace seqct
