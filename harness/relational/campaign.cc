#include "harness/relational/campaign.h"

#include "contracts/inputs.h"

namespace seqct {
namespace {

// The first programs all have a control, so that a short campaign has one that can work.
bool has_control(uint64_t number) { return number < 8 || number % 16 == 0; }

// A diagnosis costs two more runs, and one program's violations seldom have many causes.
constexpr int kDiagnosesPerProgram = 3;

}  // namespace

std::string root_cause_of(const Cause& cause) {
  const auto side = [](bool crypto) { return crypto ? " crypto" : " other"; };
  return std::to_string(static_cast<int>(cause.kind)) + " " + std::string(name_of(cause.source)) +
         " " + cause.transmitter + side(cause.origin_in_crypto) + side(cause.pc_in_crypto);
}

Program numbered_program(uint64_t seed, uint64_t number, const Features& features) {
  Random random(combine(seed, number));
  return link(generate(Genome::random(random), features));
}

void fuzz_program(Tester& tester, Program program, uint64_t number, uint64_t seed, uint64_t cases,
                  BatchResult& result) {
  Random random(seed);
  tester.load(std::move(program));
  tester.profile(random.next());
  const Design& baseline = Design::named("baseline");
  const bool controlled = has_control(number) && &tester.design() != &baseline;
  bool leaks = false, control_leaks = false;
  int diagnoses = 0;

  const uint64_t start_seed = random.next();
  for (uint64_t index = 0; 2 * index < cases; ++index) {
    Pair pair{{random_input(tester.program(), random)}, StartState::numbered(index, start_seed)};
    const auto report = [&](Cause cause) {
      const auto [entry, is_new] = result.findings.try_emplace(root_cause_of(cause));
      if (!is_new) return void(++entry->second.occurrences);
      entry->second = tester.finding(std::move(cause), pair);
      entry->second.program_number = number;
    };
    const Tester::Expectation expected = tester.boost(pair, random);
    result.tally.cases += 2;
    if (!expected.finished()) {
      result.tally.unjudged_cases += 2;
      const bool first_finished = expected.runs[0].outcome.ending.finished();
      report(*tester.problem_with(expected.runs[first_finished].outcome));
      continue;
    }
    if (!expected.equivalent()) continue;

    const Tester::Comparison comparison =
        tester.compare(pair, expected, tester.design(), result.tally);
    if (comparison.problem) report(*comparison.problem);
    if (comparison.stale_trace) report(*comparison.stale_trace);
    if (comparison.differs && diagnoses++ < kDiagnosesPerProgram) {
      report(tester.diagnose(pair, tester.design()));
    }
    leaks |= comparison.differs;
    // The control has done its job once it has seen this program leak.
    if (controlled && !control_leaks) {
      result.control.cases += 2;
      const Tester::Comparison control = tester.compare(pair, expected, baseline, result.control);
      if (control.problem) report(*control.problem);
      control_leaks = control.differs;
    }
  }
  ++result.tally.programs;
  result.tally.leaking_programs += leaks;
  result.control.programs += controlled;
  result.control.leaking_programs += control_leaks;
}

BatchResult fuzz(Tester& tester, const Batch& batch) {
  Features features = batch.features;
  features.division = tester.model().contract().observation.division_operands;
  BatchResult result;
  for (uint64_t done = 0; done < batch.cases; done += kCasesPerProgram) {
    const uint64_t number = batch.first_program + done / kCasesPerProgram;
    fuzz_program(tester, numbered_program(batch.seed, number, features), number,
                 combine(~batch.seed, number), std::min(kCasesPerProgram, batch.cases - done),
                 result);
  }
  return result;
}

}  // namespace seqct
