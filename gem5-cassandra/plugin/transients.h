// Lists the instructions that ran on wrong paths, for a campaign's coverage.
#pragma once

#include "gem5-cassandra/client/protocol.h"
#include "gem5-cassandra/plugin/pipeline.h"

namespace seqct {

class Transients {
 public:
  explicit Transients(Cpu& cpu) {
    probes_.listen(cpu, "Fetch", [this](const DynInstPtr& inst) {
      if (starts_instruction(inst)) fetched_.push_back({inst->seqNum, pc_of(inst)});
    });
    // Loading a constant, say, does not make the instruction one that has run.
    probes_.listen(cpu, "Execute", [this](const DynInstPtr& inst) {
      if (!inst->isSquashed() && (inst->isMemRef() || ends_instruction(inst)))
        holder_of(inst->seqNum).ran = true;
    });
  }

  void accesses(Sequence microop, Address address) {
    Address& first = holder_of(microop).address;
    if (!first) first = address;
  }

  std::vector<Transient> finish(const std::function<Speculation(Sequence)>& speculation_at) const {
    std::vector<Transient> transients;
    for (const auto& [first, pc, address, ran] : fetched_) {
      const Speculation cause = ran ? speculation_at(first) : Speculation{};
      if (cause.source != Source::kSequential) transients.push_back({pc, address, cause.source});
    }
    return transients;
  }

 private:
  struct Fetched {
    Sequence first;  // Of its micro-operations.
    Address pc, address = 0;
    bool ran = false;
  };

  Fetched& holder_of(Sequence microop) {
    return *std::prev(std::ranges::upper_bound(fetched_, microop, {}, &Fetched::first));
  }

  Probes probes_;
  std::vector<Fetched> fetched_{1};
};

}  // namespace seqct
