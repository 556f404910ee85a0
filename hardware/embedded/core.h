// The embedded backend. The Machine executes each instruction as it is fetched, along the predicted
// path, and the Pipeline times it. Between two steps of the Machine, the Pipeline runs until fetch
// takes the next instruction, or until a squash sends the Machine back.
#pragma once

#include "hardware/backend/backend.h"
#include "hardware/embedded/pipeline.h"

namespace seqct {

class Core : public Backend, private Driver, private BtuPort {
 public:
  using MakeFrontend = std::unique_ptr<Frontend> (*)(const BtuConfig&, BtuPort&);

  // Sharing `machine` with the contract model saves translating each program twice. Its owner
  // loads the programs.
  Core(Machine& machine, const CoreConfig& config, MakeFrontend make_frontend = nullptr,
       Recording* recording = nullptr);

  void load(const Program&, const TraceSet& traces) override { traces_ = &traces; }
  HardwareRun run(const Input& input, const Experiment& experiment) override;

 private:
  HardwareRun attempt(const Input& input, const Experiment& experiment, bool again);

  void step(const Step& step) override;
  void branched(const Instruction& instruction, Address target) override;
  void dead_end(Address pc) override;
  void ending() override;
  uint64_t timestamp() override;
  Cycle access_traces(Address address, Cycle now) override;
  void note(Activity activity, Address branch, Cycle now) override;

  template <typename Condition>
  bool run_until(Condition condition);
  void await_squash();
  bool fetch(const Step& step);
  void take_exceptions(const Step& step, InFlight& in_flight, Sequence sequence);
  void choose_value(const Step& step, InFlight& in_flight, Sequence sequence);

  Machine& machine_;
  Recording* const on_request_;
  const CoreConfig config_;
  Recorder recorder_;
  const std::unique_ptr<Frontend> frontend_;
  Paths paths_;
  Pipeline pipeline_;
  const TraceSet* traces_ = nullptr;

  std::unique_ptr<Defence> defence_;
  Follower* follower_ = nullptr;
  Recording* recording_ = nullptr;  // If this run is recorded.
  uint64_t interrupt_every_ = 0;
  Sequence next_interrupt_ = 0;
  bool injects_ = false;
  Injector before_step_;    // The injector, before it heard of the latest instruction.
  bool repeating_ = false;  // That instruction was in flight already.
  // Of the instructions in flight, if the program can rewrite them.
  std::optional<Ring<Instruction>> copies_;
};

}  // namespace seqct
