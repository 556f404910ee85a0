// A design's front-end rules: who steers each branch, and when crypto code may be entered. Both
// backends ask this class, which knows neither of them.
#pragma once

#include "hardware/defence/btu.h"
#include "hardware/defence/design.h"
#include "machine/program.h"

namespace seqct {

struct Steering {
  enum class By : uint8_t {
    kPredictor,  // The only case in which the predictor, BTB or RSB is read or trained.
    kDecoder,    // A direct jump or call, followed once it is decoded.
    kExecution,  // Fetch waits for the branch's result.
    kTrace,      // Fetch goes to `target` at `ready`.
  };

  By by = By::kPredictor;
  Address target = 0;
  Cycle ready = 0;
};

// Of committed branches in crypto code.
struct BranchCounters {
  uint64_t crypto = 0;
  uint64_t replayed = 0;
  uint64_t replayed_wrongly = 0;
  Address first_replayed_wrongly = 0;

  void operator+=(const BranchCounters& other) {
    if (!replayed_wrongly) first_replayed_wrongly = other.first_replayed_wrongly;
    crypto += other.crypto, replayed += other.replayed, replayed_wrongly += other.replayed_wrongly;
  }
};

// A load, and an older store to some of its bytes that has not executed.
struct Overlap {
  const Instruction& load;
  Range loaded, stored;
  uint64_t stores_between;
};

class Frontend {
 public:
  explicit Frontend(std::unique_ptr<Btu> btu) : btu_(std::move(btu)) {}
  virtual ~Frontend() = default;

  // The arguments must outlive the run.
  virtual void reset(const Design& design, std::span<const Range> crypto, const TraceSet& traces);

  bool is_crypto(Address pc) const {
    if (!recent_.contains(pc)) locate(pc);
    return recent_is_crypto_;
  }
  BranchRule rule_at(Address pc) const;
  bool enters_crypto(Address from, Address to) const { return !is_crypto(from) && is_crypto(to); }
  // Whether entering by way of a taken branch of this kind, or by kNone, falling through, waits for
  // every older predicted branch to resolve.
  virtual bool gates(BranchKind /*via*/) const { return design_->gate; }
  // Whether a predicted call pushes its return address on the RSB.
  virtual bool pushes_return(const Branch& branch, Address target) const;
  // Whether this load's dependants may use what it reads ahead of this store.
  virtual bool may_bypass(const Overlap& /*overlap*/) const {
    return design_->stores == StoreRule::kBypass;
  }

  // The life of a branch. Branches resolve in any order, and otherwise keep program order.
  virtual Steering steer(const Branch& branch, Sequence sequence, Cycle now);
  void resolve(const Branch& branch, Sequence sequence, const Steering& steering, Address target);
  void commit(const Branch& branch, Sequence sequence, const Steering& steering, Address target,
              Cycle now);
  void squash_after(Sequence sequence);
  // The traces say nothing about what follows this instruction, so those branches wait.
  void leave_profile(Sequence sequence) { left_profile_ = std::min(left_profile_, sequence); }

  Btu& btu() { return *btu_; }
  const Btu& btu() const { return *btu_; }
  const BranchCounters& counters() const { return counters_; }

 private:
  static constexpr Sequence kOnProfile = ~Sequence{0};

  void locate(Address pc) const;
  Steering replay(const Branch& branch, Sequence sequence, Cycle now);

  const std::unique_ptr<Btu> btu_;
  const Design* design_ = nullptr;
  std::span<const Range> crypto_;
  const TraceSet* traces_ = nullptr;
  Sequence left_profile_ = kOnProfile;
  BranchCounters counters_;
  mutable Range recent_;
  mutable bool recent_is_crypto_ = false;
};

}  // namespace seqct
