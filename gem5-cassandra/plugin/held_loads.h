// StoreRule::kHoldDependants on gem5. A load issues as usual. Each instruction that reads its
// result is given one more operand to wait for, which arrives when every older store has its
// address and none of them overlaps the load. If one does, gem5 squashes the load when that store
// executes.
#pragma once

#include <map>
#include <optional>

#include "gem5-cassandra/plugin/pipeline.h"

namespace seqct {

class HeldLoads {
 public:
  explicit HeldLoads(Cpu& cpu) : cpu_(cpu) {}

  void renamed(const DynInstPtr& inst);
  // `inst` is about to wake its dependants.
  void writes_back(const DynInstPtr& inst);

 private:
  struct Store {
    DynInstPtr inst;
    std::optional<Range> range;
  };
  struct Load {
    DynInstPtr inst;
    std::vector<DynInstPtr> dependants;
    bool has_value = false;
    bool is_doomed = false;  // A squash is on its way.
  };

  void forget_squashed();
  Load* producer_of(gem5::PhysRegIdPtr reg);
  bool locate(Store& store, const DynInstPtr& writing);

  Cpu& cpu_;
  std::map<gem5::InstSeqNum, Store> stores_;  // That have not executed.
  std::map<gem5::InstSeqNum, Load> loads_;
  std::map<gem5::PhysRegIdPtr, gem5::InstSeqNum> producers_;
};

}  // namespace seqct
