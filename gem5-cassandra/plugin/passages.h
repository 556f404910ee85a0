// Follows instructions through gem5's pipeline. The micro-operations of one make one Passage.
#pragma once

#include <functional>
#include <map>

#include "gem5-cassandra/plugin/pipeline.h"
#include "hardware/backend/passage.h"

namespace seqct {

class Passages {
 public:
  Passages(Cpu& cpu, gem5::BaseCache& l1d, Range logged);

  // `speculation_at` says which wrong path the instruction with a number was on.
  std::vector<Passage> finish(const std::function<Speculation(Sequence)>& speculation_at);

 private:
  void fetched(const DynInstPtr& inst);
  // Calls `handler` for a micro-operation that belongs to a passage.
  void listen(const char* point, std::function<void(const DynInstPtr&, Passage&)> handler);

  Cpu& cpu_;
  const Range logged_;
  Probes probes_;
  std::map<Sequence, Passage> passages_;  // By the number of the first micro-operation.
  Sequence last_ = 0;
};

}  // namespace seqct
