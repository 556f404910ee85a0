#include "harness/relational/measure.h"

#include "contracts/inputs.h"
#include "machine/cpu_timer.h"

namespace seqct {
namespace {

void append(Bytes& bytes, uint64_t word) {
  for (int i = 0; i < 8; ++i) bytes.push_back(word >> 8 * i);
}

std::vector<Input> inputs_of(Tester& tester, const Runs& runs) {
  const Input original = input_in_memory(tester.machine());
  std::vector<Input> inputs;
  for (const Bytes& bytes : runs.inputs)
    inputs.push_back({bytes.empty() ? original.bytes : bytes, {}, runs.injection});
  return inputs;
}

Prepared prepare_loaded(Tester& tester, const std::vector<Input>& inputs, uint64_t seed) {
  Prepared prepared{tester.profile(seed).traces};
  for (const Input& input : inputs) prepared.outcomes.push_back(tester.model().run(input).outcome);
  return prepared;
}

}  // namespace

Prepared prepare(Tester& tester, Program program, const Runs& runs) {
  tester.load(std::move(program));
  return prepare_loaded(tester, inputs_of(tester, runs), runs.seed);
}

std::vector<Measurement> measure(Tester& tester, Program program, const Runs& runs) {
  tester.load(std::move(program));
  const std::vector<Input> inputs = inputs_of(tester, runs);
  if (runs.prepared) tester.use(runs.prepared->traces);
  const Prepared& prepared =
      runs.prepared ? *runs.prepared : prepare_loaded(tester, inputs, runs.seed);
  std::vector<Measurement> measurements;
  for (const Input& input : inputs) {
    const Outcome& expected = prepared.outcomes.at(measurements.size());
    if (!expected.ending.finished()) {
      measurements.push_back({.problem = tester.problem_with(expected)});
      continue;
    }
    CpuTimer timer;
    HardwareRun run = tester.run(input, runs.start, tester.design(), runs.outputs);
    measurements.push_back(
        {run.outcome.instructions, run.counters, std::move(run.outputs),
         tester.problem_with(runs.unverifiable ? run.outcome : expected, run.outcome),
         timer.lap()});
  }
  return measurements;
}

double time_model(Tester& tester, Program program, size_t count) {
  Random random(0);
  std::vector<Input> inputs(count);
  for (Input& input : inputs) input = random_input(program, random);
  CpuTimer timer;
  tester.load(std::move(program));
  for (const Input& input : inputs) tester.model().run(input);
  return timer.lap();
}

std::vector<Observed> observe(Tester& tester, Program program, const std::vector<Bytes>& inputs) {
  tester.load(std::move(program));
  std::vector<Observed> result;
  for (const Bytes& bytes : inputs) {
    const ContractRun run = tester.model().run({bytes}, kEveryBlock);
    Observed& observed = result.emplace_back(Observed{.problem = tester.problem_with(run.outcome)});
    for (const Observation& observation : run.trace.details) {
      observed.kinds.push_back(static_cast<uint8_t>(observation.kind));
      append(observed.pcs, observation.pc);
      append(observed.values, observation.value);
    }
  }
  return result;
}

}  // namespace seqct
