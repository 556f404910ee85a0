#include "harness/attacker/rehearsal.h"

namespace seqct {
namespace {

class Rehearsal : public Driver, private BtuPort {
 public:
  Rehearsal(Machine& machine, const Design& design, const TraceSet& traces)
      : machine_(machine),
        frontend_(std::make_unique<Btu>(BtuConfig{}, static_cast<BtuPort&>(*this))) {
    frontend_.reset(design, machine.program().crypto, traces);
  }

  const BranchCounters& counters() const { return frontend_.counters(); }

 private:
  void step(const Step& step) override {
    // What the clock gives depends on the core.
    if (step.instruction.effect == Effect::kTimestamp) give_up();
  }

  void branched(const Instruction& instruction, Address target) override {
    const Branch& branch = instruction.branch;
    const Steering steering = frontend_.steer(branch, ++sequence_, 0);
    frontend_.resolve(branch, sequence_, steering, target);
    frontend_.commit(branch, sequence_, steering, target, 0);
    if (steering.by == Steering::By::kPredictor || counters().replayed_wrongly) give_up();
  }

  Cycle access_traces(Address, Cycle now) override { return now; }
  void note(Activity, Address, Cycle) override {}
  void give_up() { machine_.finish(Ending::Kind::kUnsupported); }

  Machine& machine_;
  Frontend frontend_;
  Sequence sequence_ = 0;
};

}  // namespace

std::optional<BranchCounters> rehearse(Tester& tester, const TraceSet& traces, const Input& input) {
  const Design& design = tester.design();
  if (design.defence || design.stores == StoreRule::kBypass) return std::nullopt;
  Rehearsal rehearsal(tester.machine(), design, traces);
  if (!tester.machine().run(input, rehearsal).ending.finished()) return std::nullopt;
  return rehearsal.counters();
}

}  // namespace seqct
