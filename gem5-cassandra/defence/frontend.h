// A design's front-end rules: who steers each branch, and when crypto code may be entered. Both
// backends ask this class, which knows neither of them.
#pragma once

#include "gem5-cassandra/defence/btu.h"
#include "gem5-cassandra/defence/design.h"
#include "machine/program.h"

namespace seqct {

struct Steering {
  enum class By : uint8_t {
    kPredictor,  // The only case in which the predictor, BTB or RSB is read or trained.
    kDecoder,    // A direct jump or call, followed once it is decoded.
    kExecution,  // Fetch waits for the branch's result.
    kTrace,      // Fetch goes to `target` at `ready`.
  };

  By by;
  Address target = 0;
  Cycle ready = 0;
};

// Of committed branches in crypto code.
struct BranchCounters {
  uint64_t crypto = 0;
  uint64_t replayed = 0;
  uint64_t replayed_wrongly = 0;
  Address first_replayed_wrongly = 0;
};

class Frontend {
 public:
  Frontend(const BtuConfig& config, BtuPort& port) : btu_(config, port) {}

  // The arguments must outlive the run.
  void reset(const Design& design, std::span<const Range> crypto, const TraceSet& traces);

  bool is_crypto(Address pc) const {
    if (!recent_.contains(pc)) locate(pc);
    return recent_is_crypto_;
  }
  // Whether fetching `to` after `from` waits for every older predicted branch to resolve.
  bool is_gated(Address from, Address to) const {
    return design_->gate && !is_crypto(from) && is_crypto(to);
  }
  // Whether a predicted call pushes its return address on the RSB.
  bool pushes_return(const Branch& branch, Address target) const;
  bool allows_store_bypass() const { return design_->store_bypass; }

  // The life of a branch. Branches resolve in any order, and otherwise keep program order.
  Steering steer(const Branch& branch, Sequence sequence, Cycle now);
  void resolve(const Branch& branch, Sequence sequence, const Steering& steering, Address target);
  void commit(const Branch& branch, Sequence sequence, const Steering& steering, Address target,
              Cycle now);
  void squash_after(Sequence sequence);

  Btu& btu() { return btu_; }
  const BranchCounters& counters() const { return counters_; }

 private:
  static constexpr Sequence kOnProfile = ~Sequence{0};

  void locate(Address pc) const;
  BranchRule rule_at(Address pc) const;
  Steering replay(const Branch& branch, Sequence sequence, Cycle now);

  Btu btu_;
  const Design* design_ = nullptr;
  std::span<const Range> crypto_;
  const TraceSet* traces_ = nullptr;
  // The oldest branch that left the profiled paths. The traces say nothing about what follows it.
  Sequence left_profile_ = kOnProfile;
  BranchCounters counters_;
  mutable Range recent_;
  mutable bool recent_is_crypto_ = false;
};

}  // namespace seqct
