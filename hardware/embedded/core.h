// The embedded out-of-order core. It times each instruction's fetch, dispatch, issue and commit in
// one pass, in program order, while the Machine computes its values. A wrong path really executes,
// from a checkpoint, and each of its instructions takes effect only if it issues before the squash.
#pragma once

#include "hardware/backend/backend.h"
#include "hardware/embedded/hierarchy.h"
#include "hardware/embedded/predictor.h"
#include "hardware/embedded/resources.h"
#include "hardware/embedded/store_queue.h"
#include "hardware/embedded/store_sets.h"
#include "machine/injector.h"

namespace seqct {

class Core : public Backend, private Driver, private BtuPort {
 public:
  using MakeFrontend = std::unique_ptr<Frontend> (*)(const BtuConfig&, BtuPort&);

  // Sharing `machine` with the contract model saves translating each program twice. Its owner
  // loads the programs.
  Core(Machine& machine, const CoreConfig& config, MakeFrontend make_frontend = nullptr);

  void load(const Program&, const TraceSet& traces) override { traces_ = &traces; }
  HardwareRun run(const Input& input, const Experiment& experiment) override;

 private:
  // Everything that a squash restores.
  struct Pipeline {
    std::array<Cycle, kRegisterCount> ready{};
    Predictor::History history;
    Branch previous;
    Speculation speculation;  // The first step off the right path.
    Address fetch_line = 0;
    Cycle fetch = 0;
    uint32_t fetched = 0;  // In that cycle.
    Cycle dispatch = 0;
    Cycle commit = 0;
    uint32_t committed = 0;  // In that cycle.
    Cycle product = 0;       // gem5 keeps a product in one register, which the next multiply reads.
    Cycle repeated = 0;      // The result of the latest iteration of a `rep`.
    Cycle fence = 0;         // Nothing issues earlier.
    // The latest of each among the older instructions.
    Cycle completed = 0, predictions_resolved = 0, stores_executed = 0, stores_drained = 0;
    uint64_t instructions = 0, loads = 0, stores = 0;
  };

  struct BranchInFlight {
    Branch branch;
    Steering steering;
    Address target;
  };

  struct WrongPath {
    Pipeline pipeline;
    Sequence last_kept;
    Cycle squash;
    Speculation cause;
    std::optional<BranchInFlight> branch;  // If that is the cause,
    Address store = 0;                     // or the store that was bypassed.
  };

  void step(const Step& step) override;
  void branched(const Instruction& instruction, Address target) override;
  void dead_end(Address pc) override;
  uint64_t timestamp() override { return result_; }
  Cycle access_traces(Address address, Cycle now) override;
  void note(Activity activity, Address branch, Cycle now) override;

  bool fetch(const Instruction& instruction);
  Cycle dispatch(const Instruction& instruction);
  Cycle ready_at(RegisterSet registers, Cycle earliest) const;
  Cycle issue(size_t port, uint32_t count, Cycle ready);
  [[gnu::noinline]] Cycle load(const Step& step, const Access& access, Cycle ready);
  [[gnu::noinline]] void take_exceptions(const Step& step);
  Cycle compute(const Step& step, Cycle ready);
  [[gnu::noinline]] Cycle divide(const Step& step, Cycle ready);
  [[gnu::noinline]] Cycle locate_store(const Step& step, Cycle ready);
  void commit(const Instruction& instruction, Cycle complete);
  [[gnu::noinline]] void store(const Step& step, Cycle executed);

  void redirect(Cycle cycle);
  void follow(const BranchInFlight& branch, Address next);
  void resolve(const BranchInFlight& branch, Sequence sequence);
  [[gnu::noinline]] void enter_wrong_path(WrongPath path);
  [[gnu::noinline]] void squash();
  void speculate(Speculation cause);
  void attribute(Address pc) { recorder_.attribute(pc, pipeline_.speculation); }

  Machine& machine_;
  const CoreConfig config_;
  Recorder recorder_;
  const std::unique_ptr<Frontend> frontend_;
  std::unique_ptr<IssueRules> rules_;
  Predictor predictor_;
  Hierarchy hierarchy_;
  InOrderQueue rob_, load_queue_;
  IssueQueue issue_queue_;
  StoreQueue store_queue_;
  Ports ports_;
  StoreSets store_sets_;
  const TraceSet* traces_ = nullptr;

  Pipeline pipeline_;
  std::vector<WrongPath> wrong_paths_;
  Cycle horizon_ = kNever;  // When the current path is squashed.
  Cycle divider_free_ = 0;  // A squash does not stop a division.
  StartState start_;
  bool has_exceptions_ = false;
  uint64_t next_interrupt_ = 0;
  Injector injector_;
  Coverage* coverage_ = nullptr;
  Follower* follower_ = nullptr;
  Counters counters_;
  // Of the latest instruction.
  Sequence sequence_ = 0;
  Cycle issued_ = 0, result_ = 0;
  Substitution substitution_;
};

}  // namespace seqct
