// The contract model: runs a program as a contract's clauses say, and returns its contract trace.
#pragma once

#include <map>

#include "contracts/contract.h"
#include "contracts/taint.h"
#include "machine/call_stack.h"
#include "machine/injector.h"
#include "machine/trace.h"

namespace seqct {

struct Observation {
  enum class Kind : uint8_t { kBranch, kLoad, kStore, kOperand, kValue, kSystemCall, kAssertion };

  Kind kind;
  Address pc;
  uint64_t value;
};

// An instruction at which secret taint reached an observation.
struct SecretSite {
  Observation::Kind kind;
  uint64_t digest = 0;  // Of what was observed there.
  // For a conditional branch that the contract does not observe: 1 if not taken, 2 if taken. By
  // version, since a program may write other code to the same address.
  std::map<uint64_t, uint8_t> directions;
  std::vector<Address> callers;  // When a secret first reached it.
};

struct ContractRun {
  Outcome outcome;
  Trace<Observation> trace;
  // The rest needs taint tracking.
  Labels exposed = 0;
  std::map<Address, SecretSite> secret_sites;
  std::map<Address, SecretSite> secret_divisions;  // Those that the contract does not observe.
};

class Model : private Driver {
 public:
  Model(Machine& machine, Contract contract)
      : machine_(machine), contract_(contract), taint_(machine) {}

  ContractRun run(const Input& input, Block kept = {});
  ContractRun run_with_taint(const Input& input);

  const Contract& contract() const { return contract_; }
  // Of the last run with taint.
  const Taint& taint() const { return taint_; }

 private:
  void step(const Step& step) override;
  void branched(const Instruction& branch, Address target) override;
  void unobserved(const Step& step) override {
    if (tracking_) taint_.step(step);
  }
  void dead_end(Address) override { leave_wrong_path(); }
  uint64_t timestamp() override { return ++time_; }

  SecretSite& site_at(std::map<Address, SecretSite>& sites, Address pc, Observation::Kind kind);
  [[gnu::noinline]] void note_site(std::map<Address, SecretSite>& sites,
                                   const Observation& observation);
  [[gnu::noinline]] void step_with_wrong_paths(const Step& step);
  void observe(const Step& step);
  [[gnu::noinline]] void observe_request(const Instruction& request);
  void observe(Observation observation, Labels labels);
  [[gnu::noinline]] void observe_units(Observation::Kind kind, Address pc, Range range,
                                       Address& last);
  [[gnu::noinline]] void observe_coarsely(Observation::Kind kind, Address pc, Range range,
                                          uint64_t secret_bits);
  [[gnu::noinline]] void enter_wrong_path();
  [[gnu::noinline]] void leave_wrong_path();

  Machine& machine_;
  const Contract contract_;
  const bool is_sequential_ = contract_.execution.is_sequential();
  Taint taint_;

  bool tracking_ = false;
  ContractRun run_;
  Exposure exposure_;
  CallStack calls_;
  Address last_code_ = 0, last_data_ = 0, last_pc_ = 0;
  uint64_t time_ = 0;
  int window_ = 0;
  std::vector<int> outer_windows_;
  Injector injector_;
  Substitution substitution_;
  Contents before_store_;  // What the previous instruction overwrote.
};

}  // namespace seqct
