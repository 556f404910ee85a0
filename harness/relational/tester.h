// The relational test: inputs with equal contract traces must have equal hardware traces.
#pragma once

#include <memory>

#include "contracts/model.h"
#include "hardware/backend/core_config.h"
#include "hardware/embedded/recording.h"
#include "hardware/faults/fault.h"
#include "hardware/traces/analysis.h"
#include "harness/relational/results.h"
#include "machine/linux.h"

namespace seqct {

struct Settings {
  std::string design = "cassandra+stl";
  std::string contract = "ct-seq";
  std::string observer = "full";
  std::string procedure = "taint";
  std::string fault;  // To plant, if any.
  bool lvi = false;   // The attacker can make loads fault.
  int contract_window = Contract{}.window;
  size_t contract_nesting = Contract{}.nesting;
  CoreConfig core, small_core = CoreConfig::small();
  // See Gem5Backend. The name of the core is added to each. Without them, the backend is the
  // embedded core.
  std::vector<std::string> gem5_command, custom_gem5_command;
};

class Tester {
 public:
  // What the model says about a pair.
  struct Expectation {
    std::array<ContractRun, 2> runs;
    bool marks_secrets = false;

    bool finished() const;
    bool equivalent() const { return runs[0].trace.digest == runs[1].trace.digest; }
  };

  struct Comparison {
    bool differs = false;
    std::optional<Cause> problem;  // Why the pair could not be judged.
    std::optional<Cause> stale_trace;
  };

  // Throws std::invalid_argument for a name that does not exist.
  explicit Tester(const Settings& settings);

  // Loads `program` on the model. The backend also needs traces: see `profile` and `use`.
  void load(Program program);
  Analysis profile(uint64_t seed);
  void use(TraceSet traces);

  // What the attacker does to a program's `index`th pair, apart from choosing the inputs.
  void choose_attack(uint64_t index, uint64_t seed, Pair& pair);
  // Fills in the pair's second input by boosting the first, and runs both on the model.
  Expectation boost(Pair& pair, Random& random);
  Expectation expect(const Pair& pair);
  // Runs an equivalent pair on the backend.
  Comparison compare(const Pair& pair, const Expectation& expected, const Design& design,
                     Tally& tally, Coverage* coverage = nullptr);
  HardwareRun run(const Input& input, const StartState& start, const Design& design,
                  std::vector<Range> outputs = {}, Follower* follower = nullptr);
  HardwareRun counted_run(const Input& input, const StartState& start, const Design& design,
                          Tally& tally, Coverage* coverage = nullptr, bool records = false);
  // The same as the latest counted run that `records`, on another input, if that takes the same
  // steps. See Recording.
  std::optional<HardwareRun> counted_repeat(const Input& input, Tally& tally, Coverage* coverage);
  std::optional<Cause> stale_trace_in(const HardwareRun& run) const;

  // Why a pair's hardware traces differ.
  Cause diagnose(const Pair& pair);
  // One run of a pair on the design, for a closer look. See Experiment.
  HardwareRun inspect(const Pair& pair, int side, const ObserverKind& observer, Block kept,
                      Range logged = {});
  // Where a pair's contract traces part.
  Cause locate(const Pair& pair);
  // Why the model did not finish, if it did not.
  std::optional<Cause> problem_with(const Outcome& outcome) const;
  std::optional<Cause> problem_with(const Outcome& expected, const Outcome& actual) const;
  Cause cause_at(Cause::Kind kind, Address pc, std::string transmitter = {}) const;
  Finding finding(Cause cause, const Pair& pair) const;

  const Design& design() const { return design_; }
  const Program& program() const { return program_; }
  Machine& machine() { return machine_; }
  Model& model() { return model_; }
  const ObserverKind& observer() const { return observer_; }

 private:
  Backend& backend_for(const Design& design);
  bool leaks_without_fault(const Pair& pair);

  const Fault* const fault_;
  const Design& sound_design_;
  Design faulty_design_;
  const Design& design_;
  const bool lvi_, on_gem5_;
  const Procedure& procedure_;
  Linux kernel_;
  Machine machine_;
  Model model_;
  Recording recording_{machine_};
  const ObserverKind& observer_;
  std::unique_ptr<Backend> backend_, faulty_backend_;
  Program program_;
  uint64_t profile_seed_ = 0;
  TraceSet traces_, faulty_traces_;
  std::vector<Address> instructions_;  // Where an injected value may send control.
};

std::string_view name_of(Observation::Kind kind);
// The transmitter that a variable-time instruction is.
inline std::string_view unit_name_of(const Instruction& instruction) {
  return instruction.float_bytes ? "floating-point" : "division";
}

}  // namespace seqct
