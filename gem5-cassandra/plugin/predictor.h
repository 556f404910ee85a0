// The gem5 adapter of the Frontend library. It takes the place of the branch predictor, and passes
// to gem5's own LTAGE and BTB only the branches that the design lets them see.
#pragma once

#include <deque>
#include <set>

#include "cpu/pred/ltage.hh"
#include "cpu/pred/simple_btb.hh"
#include "gem5-cassandra/client/protocol.h"
#include "gem5-cassandra/plugin/bias.h"
#include "gem5-cassandra/plugin/held_loads.h"
#include "hardware/backend/backend.h"
#include "hardware/backend/return_stack.h"
#include "params/LTAGE.hh"
#include "params/SimpleBTB.hh"

namespace seqct {

struct CassandraPredictorParams : gem5::LTAGEParams {
  std::string design;
  std::string traces;
  uint32_t btu_entries;
  uint32_t btu_associativity;
  uint32_t btu_latency;
  uint32_t btu_cold_latency;
  uint32_t decode_latency;
  bool straight_line;
  bool ssbd;
};

// BPredUnit::predict takes its target from the BTB, so the BTB has to give the adapter's answer.
class SteeredBtb : public gem5::branch_prediction::SimpleBTB {
 public:
  using SimpleBTB::SimpleBTB;

  const gem5::PCStateBase* lookup(gem5::ThreadID, gem5::Addr, BranchType) override {
    return &answer;
  }
  void update(gem5::ThreadID, gem5::Addr, const gem5::PCStateBase&, BranchType,
              gem5::StaticInstPtr) override {}

  PcState answer;
};

class CassandraPredictor : public gem5::branch_prediction::LTAGE, private BtuPort {
 public:
  explicit CassandraPredictor(const CassandraPredictorParams& params);

  void attach(Cpu& cpu);
  // For a run that starts at the program's entry. The arguments must outlive it.
  void start(const Design& design, const LoadRequest& load, const StartState& state,
             Recorder& recorder);
  Counters counters() const;
  bool replays_at(Address pc) const { return frontend_.rule_at(pc) == BranchRule::kReplay; }

  bool lookup(gem5::ThreadID tid, gem5::Addr pc, void*& history) override;
  void updateHistories(gem5::ThreadID tid, gem5::Addr pc, bool unconditional, bool taken,
                       gem5::Addr target, void*& history) override;
  void update(gem5::ThreadID tid, gem5::Addr pc, bool taken, void*& history, bool squashed,
              const gem5::StaticInstPtr& inst, gem5::Addr target) override;
  void squash(gem5::ThreadID tid, void*& history) override;

 private:
  struct InFlight {
    DynInstPtr inst;
    Branch branch;
    Steering steering;
    bool known_to_frontend;  // Not a microbranch, or one of a `rep` loop.
    ReturnStack returns;     // From before it.
    void* ltage = nullptr;
  };

  // Why fetch is held.
  struct Hold {
    Sequence branch = 0;  // Until this one executes.
    Cycle cycle = 0;
    bool gate = false;
    bool entering = false;  // The traces start again when the gate opens.
  };

  struct Stats : gem5::statistics::Group {
    explicit Stats(CassandraPredictor& owner);
    std::deque<gem5::statistics::Value> values;
  };

  void fetched(const DynInstPtr& inst);
  void executed(const DynInstPtr& inst);
  void committed(const DynInstPtr& inst);
  InFlight describe(const DynInstPtr& inst) const;
  void steer(InFlight& branch);
  void predict_target(InFlight& branch);
  void go_to(const InFlight& branch, Address target);
  void follow(const InFlight& branch, Address target);
  void head_for(Address from, Address to, BranchKind via);
  void reconsider();
  void restart_traces();
  InFlight* find(const DynInstPtr& inst);
  SteeredBtb& steered_btb() { return static_cast<SteeredBtb&>(*btb); }
  StoreRule store_rule() const { return params_.ssbd ? StoreRule::kWait : design_->stores; }
  Cycle now() const { return cpu_->curCycle(); }

  Cycle access_traces(Address address, Cycle now) override;
  void note(Activity activity, Address branch, Cycle now) override;

  const CassandraPredictorParams& params_;
  Frontend frontend_;
  const Design* design_;
  LoadRequest own_load_;
  const LoadRequest* load_ = &own_load_;
  Cpu* cpu_ = nullptr;
  Probes probes_;
  Recorder* recorder_ = nullptr;
  std::optional<Bias> bias_;
  std::optional<HeldLoads> held_loads_;
  bool code_is_cached_ = false;
  // In a whole program, the traces hold from the entry function until it returns here.
  Address entry_ = 0, entry_returns_to_ = 0;

  std::deque<InFlight> in_flight_;
  std::set<Sequence> unresolved_predictions_;
  ReturnStack returns_;
  bool taken_ = false;
  Hold hold_;
  bool holding_ = false;
  gem5::EventFunctionWrapper wake_;
  std::set<Address> trace_lines_;
  Counters earlier_;  // Of all but the latest use of the traces.
  Stats stats_;
};

}  // namespace seqct
