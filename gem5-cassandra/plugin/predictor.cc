#include "gem5-cassandra/plugin/predictor.h"

#include "arch/x86/insts/static_inst.hh"

namespace seqct {
namespace {

using By = Steering::By;
using gem5::ThreadID;

// For such a microbranch: whether being taken means another iteration.
bool loops_when_taken(const DynInstPtr& inst) {
  return taken_side(inst).microPC() <= inst->pcState().microPC();
}

Address outcome_of(const DynInstPtr& inst) {
  const PcState next = next_after(inst);
  if (!is_microbranch(inst)) return next.instAddr();
  const bool taken = next.microPC() != inst->pcState().microPC() + 1;
  return inst->isCondCtrl() && taken == loops_when_taken(inst) ? pc_of(inst)
                                                               : fall_through_of(inst);
}

}  // namespace

CassandraPredictor::Stats::Stats(CassandraPredictor& owner) : Group(&owner, "btu") {
  const auto add = [&](const char* name, const char* description, auto field) {
    values.emplace_back(this, name, gem5::statistics::units::Count::get(), description)
        .functor(std::function<double()>([&owner, field] { return field(owner.counters()); }));
  };
#define COUNTER(name, field, description) \
  add(name, description, [](const Counters& counters) { return counters.field; })
  COUNTER("cryptoBranches", branches.crypto, "Committed branches in crypto code");
  COUNTER("replayed", branches.replayed, "Those that a hint or a trace steered");
  COUNTER("replayedWrongly", branches.replayed_wrongly, "Those that it steered the wrong way");
  COUNTER("hits", btu.hits, "Lookups that found their trace in the BTU");
  COUNTER("misses", btu.misses, "Lookups that had to load it");
  COUNTER("evictions", btu.evictions, "Entries evicted, each with a checkpoint");
  COUNTER("refills", btu.refills, "Elements of long traces loaded at commit");
  COUNTER("rollbacks", btu.rollbacks, "Lookups undone by a squash");
  COUNTER("predictorLookups", predictor_lookups, "Branches that reached LTAGE, the BTB or the RSB");
#undef COUNTER
}

CassandraPredictor::CassandraPredictor(const CassandraPredictorParams& params)
    : LTAGE(params),
      params_(params),
      frontend_(std::make_unique<Btu>(BtuConfig{params.btu_entries, params.btu_associativity},
                                      static_cast<BtuPort&>(*this))),
      design_(&Design::named(params.design)),
      wake_(
          [this] {
            if (holding_) reconsider();
          },
          name() + ".wake", false, gem5::Event::CPU_Tick_Pri + 1),
      stats_(*this) {
  if (!params.traces.empty()) own_load_ = read_load_request(params.traces);
  entry_ = own_load_.program.registers.pc;
  restart_traces();
  frontend_.leave_profile(0);
}

void CassandraPredictor::attach(Cpu& cpu) {
  cpu_ = &cpu;
  probes_.listen(cpu, "Fetch", [this](const DynInstPtr& inst) { fetched(inst); });
  held_loads_.emplace(cpu);
  probes_.listen(cpu, "Rename", [this](const DynInstPtr& inst) {
    if (store_rule() == StoreRule::kHoldDependants) held_loads_->renamed(inst);
  });
  probes_.listen(cpu, "Dispatch", [this](const DynInstPtr& inst) {
    if (inst->isStore() && store_rule() == StoreRule::kWait)
      load_barriers(*cpu_).insert(inst->seqNum);
  });
  probes_.listen(cpu, "ToCommit", [this](const DynInstPtr& inst) { executed(inst); });
  probes_.listen(cpu, "Commit", [this](const DynInstPtr& inst) { committed(inst); });
}

void CassandraPredictor::start(const Design& design, const LoadRequest& load,
                               const StartState& state, Recorder& recorder) {
  design_ = &design;
  load_ = &load;
  code_is_cached_ = state.holds_code();
  bias_.emplace(state);
  recorder_ = &recorder;
  restart_traces();
  for (const auto& [pc, target] : state.targets)
    steered_btb().SimpleBTB::update(0, pc, PcState(target));
  if (frontend_.pushes_return({.kind = BranchKind::kCall}, load.program.registers.pc)) {
    returns_.push(load.program.exit);
  }
}

void CassandraPredictor::restart_traces() {
  earlier_ = counters();
  frontend_.reset(*design_, load_->program.crypto, load_->traces);
}

Counters CassandraPredictor::counters() const {
  Counters sum = earlier_;
  sum.branches += frontend_.counters();
  sum.btu += frontend_.btu().counters();
  return sum;
}

CassandraPredictor::InFlight CassandraPredictor::describe(const DynInstPtr& inst) const {
  Branch branch{pc_of(inst), fall_through_of(inst), 0, branch_kind_of(inst)};
  const bool micro = is_microbranch(inst);
  if (inst->isDirectCtrl()) branch.encoded_target = micro ? branch.pc : taken_side(inst).instAddr();
  return {inst, branch, {}, !micro || is_counted_repeat(inst), returns_};
}

// gem5 calls this just before it asks for a prediction.
void CassandraPredictor::fetched(const DynInstPtr& inst) {
  hold_ = {};
  holding_ = false;
  if (inst->isControl()) return steer(in_flight_.emplace_back(describe(inst)));
  if (!ends_instruction(inst)) return;
  head_for(pc_of(inst), fall_through_of(inst), BranchKind::kNone);
  reconsider();
}

void CassandraPredictor::steer(InFlight& in_flight) {
  const DynInstPtr& inst = in_flight.inst;
  const Branch& branch = in_flight.branch;
  if (in_flight.known_to_frontend) {
    in_flight.steering = frontend_.steer(branch, inst->seqNum, now());
  } else if (frontend_.rule_at(branch.pc) != BranchRule::kPredict) {
    // Other microbranches, such as those of division, have no trace.
    in_flight.steering = {inst->isCondCtrl() || !inst->isDirectCtrl() ? By::kExecution
                                                                      : By::kDecoder};
  }
  switch (in_flight.steering.by) {
    case By::kPredictor:
      return predict_target(in_flight);
    case By::kTrace:
      hold_.cycle = in_flight.steering.ready;
      return go_to(in_flight, in_flight.steering.target);
    case By::kDecoder:
      hold_.cycle = now() + params_.decode_latency;
      taken_ = true;
      steered_btb().answer = taken_side(inst);
      return;
    case By::kExecution:
      // Fetch stops short of the guess. If the branch goes elsewhere, a squash of nothing says so.
      hold_.branch = inst->seqNum;
      taken_ = false;
      steered_btb().answer = PcState(branch.fall_through);
      return;
  }
}

void CassandraPredictor::go_to(const InFlight& in_flight, Address target) {
  const bool micro = is_microbranch(in_flight.inst);
  taken_ = target != in_flight.branch.fall_through;
  if (micro) taken_ = taken_ == loops_when_taken(in_flight.inst);
  steered_btb().answer = micro ? taken_side(in_flight.inst) : PcState(target);
}

void CassandraPredictor::predict_target(InFlight& in_flight) {
  const DynInstPtr& inst = in_flight.inst;
  const Branch& branch = in_flight.branch;
  ++earlier_.predictor_lookups;
  if (inst->isCondCtrl() || !inst->isDirectCtrl()) unresolved_predictions_.insert(inst->seqNum);
  taken_ = true;
  if (!inst->isUncondCtrl()) {
    if (bias_) bias_->apply(*this, inst);
    taken_ = LTAGE::lookup(0, branch.pc, in_flight.ltage);
  }
  const gem5::PCStateBase* known = steered_btb().SimpleBTB::lookup(0, branch.pc);
  PcState& answer = steered_btb().answer;
  if (inst->isDirectCtrl()) {
    answer = taken_side(inst);
    const bool missed = !known || known->instAddr() != answer.instAddr();
    if (taken_ && missed && !is_microbranch(inst)) hold_.cycle = now() + params_.decode_latency;
  } else if (is_microbranch(inst)) {
    taken_ = false;  // gem5 cannot say where an unconditional one goes.
  } else if (params_.straight_line && can_be_run_past(branch.kind)) {
    answer = PcState(branch.fall_through);
  } else if (branch.kind == BranchKind::kReturn && returns_.top()) {
    answer = PcState(returns_.top());
  } else {
    answer = PcState(known ? known->instAddr() : branch.fall_through);
  }
}

bool CassandraPredictor::lookup(ThreadID, gem5::Addr, void*&) { return taken_; }

void CassandraPredictor::updateHistories(ThreadID tid, gem5::Addr pc, bool unconditional,
                                         bool taken, gem5::Addr target, void*& history) {
  InFlight& in_flight = in_flight_.back();
  history = &in_flight;
  if (in_flight.steering.by == By::kPredictor) {
    LTAGE::updateHistories(tid, pc, unconditional, taken, target, in_flight.ltage);
  }
  follow(in_flight, target);
  reconsider();
}

void CassandraPredictor::follow(const InFlight& in_flight, Address target) {
  const Branch& branch = in_flight.branch;
  if (in_flight.steering.by == By::kPredictor) {
    if (branch.kind == BranchKind::kReturn) returns_.pop();
    if (frontend_.pushes_return(branch, target)) returns_.push(branch.fall_through);
  }
  if (target == entry_ && branch.is_call()) entry_returns_to_ = branch.fall_through;
  head_for(branch.pc, target, branch.way_to(target));
}

void CassandraPredictor::head_for(Address from, Address to, BranchKind via) {
  hold_.entering = to == entry_ && from != to && design_->crypto_branches == BranchRule::kReplay;
  hold_.gate = hold_.entering || (frontend_.enters_crypto(from, to) && frontend_.gates(via));
}

void CassandraPredictor::reconsider() {
  if (holding_ && !fetch_is_held(*cpu_)) return void(holding_ = false);  // A squash has ended it.
  const bool early = hold_.cycle > now();
  if (early) cpu_->reschedule(wake_, cpu_->clockEdge(gem5::Cycles(hold_.cycle - now())), true);
  if (early || hold_.branch || (hold_.gate && !unresolved_predictions_.empty())) {
    if (!std::exchange(holding_, true)) hold_fetch(*cpu_);
    return;
  }
  if (std::exchange(hold_.entering, false)) restart_traces();
  if (std::exchange(holding_, false)) release_fetch(*cpu_);
}

CassandraPredictor::InFlight* CassandraPredictor::find(const DynInstPtr& inst) {
  const auto found = std::ranges::lower_bound(
      in_flight_, inst->seqNum, {}, [](const InFlight& each) { return each.inst->seqNum; });
  return found != in_flight_.end() && found->inst == inst ? &*found : nullptr;
}

void CassandraPredictor::executed(const DynInstPtr& inst) {
  if (store_rule() == StoreRule::kHoldDependants) held_loads_->writes_back(inst);
  if (inst->isStore() && inst->isExecuted()) load_barriers(*cpu_).erase(inst->seqNum);
  const InFlight* in_flight = inst->isControl() && !inst->isSquashed() ? find(inst) : nullptr;
  if (!in_flight) return;
  const Address target = outcome_of(inst);
  if (in_flight->known_to_frontend) {
    frontend_.resolve(in_flight->branch, inst->seqNum, in_flight->steering, target);
  }
  if (target == entry_returns_to_ && inst->isReturn()) frontend_.leave_profile(inst->seqNum);
  // After a misprediction fetch is still on the wrong path, until the squash reaches it.
  if (inst->mispredicted()) return;
  unresolved_predictions_.erase(inst->seqNum);
  if (hold_.branch == inst->seqNum) hold_.branch = 0;
  if (holding_) reconsider();
}

void CassandraPredictor::committed(const DynInstPtr& inst) {
  const InFlight* in_flight = inst->isControl() ? find(inst) : nullptr;
  if (!in_flight || !in_flight->known_to_frontend) return;
  frontend_.commit(in_flight->branch, inst->seqNum, in_flight->steering, outcome_of(inst), now());
}

void CassandraPredictor::update(ThreadID tid, gem5::Addr pc, bool taken, void*& history,
                                bool squashed, const gem5::StaticInstPtr& inst, gem5::Addr target) {
  InFlight& in_flight = *static_cast<InFlight*>(history);
  if (in_flight.steering.by == By::kPredictor) {
    LTAGE::update(tid, pc, taken, in_flight.ltage, squashed, inst, target);
    if (taken && !squashed && !is_microbranch(in_flight.inst)) {
      steered_btb().SimpleBTB::update(tid, pc, PcState(target));
    }
  }
  if (!squashed) {
    history = nullptr;
    return in_flight_.pop_front();
  }
  unresolved_predictions_.erase(in_flight.inst->seqNum);
  returns_ = in_flight.returns;
  hold_ = {};
  holding_ = false;
  follow(in_flight, target);
  reconsider();
}

// gem5 calls this for each squashed branch, youngest first, whatever caused the squash.
void CassandraPredictor::squash(ThreadID tid, void*& history) {
  InFlight& in_flight = in_flight_.back();
  if (in_flight.steering.by == By::kPredictor) LTAGE::squash(tid, in_flight.ltage);
  frontend_.squash_after(in_flight.inst->seqNum - 1);
  unresolved_predictions_.erase(in_flight.inst->seqNum);
  returns_ = in_flight.returns;
  history = nullptr;
  in_flight_.pop_back();
}

// Traces do not travel through gem5's caches. A line costs more the first time that it is read.
Cycle CassandraPredictor::access_traces(Address address, Cycle now) {
  const bool cold = trace_lines_.insert(line_of(address)).second && !code_is_cached_;
  return now + (cold ? params_.btu_cold_latency : params_.btu_latency);
}

void CassandraPredictor::note(Activity activity, Address branch, Cycle now) {
  if (recorder_) recorder_->record(event_of(activity), branch, now);
}

}  // namespace seqct
