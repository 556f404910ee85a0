#include "harness/relational/campaign.h"

#include "contracts/inputs.h"

namespace seqct {
namespace {

// The first programs all have a control, so that a short campaign has one that can work.
bool has_control(uint64_t number) { return number < 8 || number % 16 == 0; }

// A diagnosis costs two more runs, and one program's violations seldom have many causes.
constexpr int kDiagnosesPerProgram = 3;

// Judges the pairs of one program.
class Trial {
 public:
  Trial(Tester& tester, uint64_t number, BatchResult& result)
      : tester_(tester),
        number_(number),
        result_(result),
        controlled_(has_control(number) && &tester.design() != &baseline_) {
    ++result_.tally.programs;
    result_.control.programs += controlled_;
  }

  void judge(const Pair& pair, const Tester::Expectation& expected) {
    result_.tally.cases += 2;
    if (!expected.finished()) {
      result_.tally.unjudged_cases += 2;
      const bool first_finished = expected.runs[0].outcome.ending.finished();
      return report(*tester_.problem_with(expected.runs[first_finished].outcome), pair);
    }
    if (!expected.equivalent()) return;
    const Tester::Comparison comparison =
        tester_.compare(pair, expected, tester_.design(), result_.tally, &result_.coverage);
    if (comparison.problem) report(*comparison.problem, pair);
    if (comparison.stale_trace) report(*comparison.stale_trace, pair);
    if (comparison.differs) {
      result_.tally.leaking_programs += !violations_;
      if (violations_++ < kDiagnosesPerProgram) report(tester_.diagnose(pair), pair);
    }
    // The control has done its job once it has seen this program leak.
    if (!controlled_ || control_leaks_) return;
    result_.control.cases += 2;
    const Tester::Comparison control = tester_.compare(pair, expected, baseline_, result_.control);
    if (control.problem) report(*control.problem, pair);
    result_.control.leaking_programs += control_leaks_ = control.differs;
  }

 private:
  void report(Cause cause, const Pair& pair) {
    const auto [entry, is_new] = result_.findings.try_emplace(root_cause_of(cause));
    if (!is_new) return void(++entry->second.occurrences);
    entry->second = tester_.finding(std::move(cause), pair);
    entry->second.program_number = number_;
  }

  Tester& tester_;
  const uint64_t number_;
  BatchResult& result_;
  const Design& baseline_ = Design::named("baseline");
  const bool controlled_;
  int violations_ = 0;
  bool control_leaks_ = false;
};

}  // namespace

std::string root_cause_of(const Cause& cause) {
  const auto side = [](bool crypto) { return crypto ? " crypto" : " other"; };
  return std::to_string(static_cast<int>(cause.kind)) + " " + std::string(name_of(cause.source)) +
         " " + cause.transmitter + side(cause.origin_in_crypto) + side(cause.pc_in_crypto) +
         (cause.caused_by_fault ? " fault" : "");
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
  Trial trial(tester, number, result);
  const uint64_t attack_seed = random.next();
  for (uint64_t index = 0; 2 * index < cases; ++index) {
    Pair pair{{random_input(tester.program(), random)}};
    tester.choose_attack(index, attack_seed, pair);
    trial.judge(pair, tester.boost(pair, random));
  }
}

BatchResult test_inputs(Tester& tester, const Bytes& revizor_code, const std::vector<Bytes>& inputs,
                        uint64_t seed) {
  tester.load(link_revizor_code(revizor_code));
  tester.profile(seed);
  BatchResult result;
  Trial trial(tester, 0, result);
  std::map<uint64_t, Input> classes;
  for (const Bytes& bytes : inputs) {
    const ContractRun run = tester.model().run({bytes});
    const auto [first, is_new] = classes.try_emplace(run.trace.digest, Input{bytes});
    if (is_new && run.outcome.ending.finished()) continue;
    for (uint64_t index = 0; index < StartState::kStates; ++index) {
      Pair pair{{first->second, {bytes}}, StartState::numbered(index, seed)};
      trial.judge(pair, tester.expect(pair));
    }
  }
  return result;
}

BatchResult fuzz(Tester& tester, const Batch& batch) {
  CpuTimer timer;
  Features features = batch.features;
  features.division = tester.model().contract().observation.division_operands;
  BatchResult result;
  for (uint64_t done = 0; done < batch.cases; done += kCasesPerProgram) {
    const uint64_t number = batch.first_program + done / kCasesPerProgram;
    const std::vector<Bytes>& code = batch.revizor_code;
    Program program = code.empty() ? numbered_program(batch.seed, number, features)
                                   : link_revizor_code(code[done / kCasesPerProgram % code.size()]);
    fuzz_program(tester, std::move(program), number, combine(~batch.seed, number),
                 std::min(kCasesPerProgram, batch.cases - done), result);
  }
  result.cpu_seconds = timer.lap();
  return result;
}

}  // namespace seqct
