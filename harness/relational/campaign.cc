#include "harness/relational/campaign.h"

#include <set>

#include "contracts/inputs.h"
#include "harness/relational/trial.h"

namespace seqct {
namespace {

constexpr uint64_t kCasesPerClass = 4;  // A base and its partners.
// The control ends at a program's first leak, but not before this many pairs have given coverage.
constexpr uint64_t kFewestControlPairs = 8;
// Contention and evictions show sooner on a small core, and in full caches.
constexpr int kPercentSmallCores = 25, kPercentFullCaches = 25;
constexpr int kPercentTrainedTargets = 35;

// How hard the tester works on one program. Generated ones are cheap, and a user's is the only one.
struct Effort {
  int runs_for_targets;
  // One class in this many has its hidden bits searched for, in runs of this many instructions.
  uint64_t classes_per_search;
  uint64_t instructions_per_search;
};
constexpr Effort kOnGenerated{2, 64, 6'000}, kOnGiven{16, 2, 200'000};
constexpr uint64_t kFewestTries = 16;  // Enough to bisect a word down to one bit.

// No instruction shows these until it runs.
constexpr Classes kCrossingClasses = class_set(InstructionClass::kLineCrossingLoad) |
                                     class_set(InstructionClass::kLineCrossingStore) |
                                     class_set(InstructionClass::kPageCrossingAccess);

// The first programs all have a control, so that a short campaign has one that can work.
bool has_control(uint64_t number) { return number < 8 || number % 16 == 0; }

// The control has to show a leak, so its contract allows nothing that only speculation reveals.
Contract contract_of_control(Contract contract) {
  contract.execution = Contract::named("ct-seq").execution;
  contract.observation.values = false;
  return contract;
}

bool is_its_own_control(Tester& tester) {
  const Contract& contract = tester.model().contract();
  return &tester.design() == &Design::named("baseline") && !contract.observation.values &&
         contract.name() == contract_of_control(contract).name();
}

// Where each indirect branch has been seen to go.
class Targets : Driver {
 public:
  Targets(Machine& machine, int runs, Random& random) {
    while (runs--) machine.run(random_input(machine.program(), random), *this);
  }

  std::vector<TrainedTarget> one_of_each(Random& random) const {
    std::vector<TrainedTarget> chosen;
    for (const auto& [pc, targets] : seen_) {
      chosen.push_back({pc, *std::next(targets.begin(), random.below(targets.size()))});
    }
    return chosen;
  }

 private:
  void step(const Step&) override {}
  void branched(const Instruction& instruction, Address target) override {
    if (!instruction.branch.encoded_target) seen_[instruction.pc()].insert(target);
  }

  std::map<Address, std::set<Address>> seen_;
};

// Makes the classes of the loaded program: their inputs, and the states that they start from.
class Attacker {
 public:
  Attacker(Tester& tester, const Effort& effort, Random& random)
      : tester_(tester),
        effort_(effort),
        random_(random),
        targets_(tester.machine(), effort.runs_for_targets, random),
        small_core_(random.percent(kPercentSmallCores)),
        skips_states_(random.percent(50)),
        seed_(random.next()) {}

  bool uses_small_core() const { return small_core_; }

  void attack(Trial& trial, Model& model, uint64_t index, uint64_t cases) {
    // A program has fewer classes than there are start states. Each gets the most revealing third,
    // and one of the other two.
    constexpr uint64_t kThird = StartState::kStates / 3;
    Pair pair{{random_input(tester_.program(), random_)}};
    tester_.choose_attack(index + (index >= kThird && skips_states_ ? kThird : 0), seed_, pair);
    pair.start.small_core = small_core_;
    pair.start.full = random_.percent(kPercentFullCaches);
    if (random_.percent(kPercentTrainedTargets)) pair.start.targets = targets_.one_of_each(random_);

    Partners partners(tester_.machine(), model, std::move(pair.inputs[0]));
    const Outcome& outcome = partners.base_run().outcome;
    if (random_.below(effort_.classes_per_search) == 0 && outcome.ending.finished()) {
      const uint64_t tries = effort_.instructions_per_search / (outcome.instructions + 1);
      partners.find_hidden_bits(std::max(tries, kFewestTries), random_);
    }
    trial.judge(partners, pair.start, cases - 1, [&] { return partners.next(random_); });
  }

 private:
  Tester& tester_;
  const Effort& effort_;
  Random& random_;
  const Targets targets_;
  const bool small_core_, skips_states_;
  const uint64_t seed_;
};

// Those of the loaded program's instructions.
Classes classes_in(Machine& machine) {
  Classes classes = 0;
  const Contents& code = machine.program().contents[0];
  for (size_t offset = 0; offset < code.bytes.size();) {
    if (code.bytes[offset] == sandbox::kPadding) {
      ++offset;
      continue;
    }
    const Instruction& instruction = *machine.instruction_at(code.address + offset);
    classes |= classes_of(instruction);
    offset = instruction.next() - code.address;
  }
  return classes;
}

}  // namespace

void BatchResult::finish(double seconds) {
  cpu_seconds = seconds;
  classes = coverage.classes();
  control_classes = control_coverage.classes();
  for (size_t index = 0; index < kInstructionClasses; ++index) {
    const auto each = static_cast<InstructionClass>(index);
    generated_classes[name_of(each)] = generated & class_set(each);
  }
}

std::string root_cause_of(const Cause& cause) {
  const auto side = [](bool crypto) { return crypto ? " crypto" : " other"; };
  return std::to_string(static_cast<int>(cause.kind)) + " " + std::string(name_of(cause.source)) +
         " " + cause.transmitter + side(cause.origin_in_crypto) + side(cause.pc_in_crypto) +
         (cause.caused_by_fault ? " fault" : "");
}

Features features_of(Tester& tester, const Batch& batch) {
  Features features = batch.features;
  features.variable_time = tester.model().contract().observation.division_operands;
  return features;
}

Program numbered_program(uint64_t seed, uint64_t number, const Features& features) {
  Random random(combine(seed, number));
  return link(generate(Genome::random(random), features));
}

void fuzz_program(Tester& tester, const Batch& batch, Program program, uint64_t number,
                  uint64_t seed, uint64_t cases, BatchResult& result) {
  if (batch.keeps_programs) result.programs.push_back(program);
  Random random(seed);
  tester.load(std::move(program));
  tester.profile(random.next());
  const bool is_ours = batch.revizor_code.empty();
  result.generated |= classes_in(tester.machine()) | (is_ours ? kCrossingClasses : 0);
  Attacker attacker(tester, is_ours ? kOnGenerated : kOnGiven, random);
  result.counts.small_core_programs += attacker.uses_small_core();

  const uint64_t pairs = (cases + 1) / 2;
  Trial trial(tester, tester.model(), Trial::Role::kSubject, number, batch.models_every_case,
              result);
  for (uint64_t done = 0; done < 2 * pairs; done += kCasesPerClass) {
    attacker.attack(trial, tester.model(), done / kCasesPerClass,
                    std::min(kCasesPerClass, 2 * pairs - done));
  }

  if (!has_control(number) || is_its_own_control(tester)) return;
  Model model(tester.machine(), contract_of_control(tester.model().contract()));
  Trial control(tester, model, Trial::Role::kControl, number, batch.models_every_case, result);
  for (uint64_t index = 0; index < pairs && (index < kFewestControlPairs || !control.leaks());
       ++index) {
    attacker.attack(control, model, index, 2);
  }
}

BatchResult test_inputs(Tester& tester, const Bytes& revizor_code, const std::vector<Bytes>& inputs,
                        uint64_t seed) {
  tester.load(link_revizor_code(revizor_code));
  tester.profile(seed);
  BatchResult result;
  Trial trial(tester, tester.model(), Trial::Role::kSubject, 0, true, result);
  std::map<uint64_t, Partners> classes;
  for (const Bytes& bytes : inputs) {
    const Input input{bytes};
    const ContractRun run = tester.model().run(input);
    const auto [first, is_new] =
        classes.try_emplace(run.trace.digest, tester.machine(), tester.model(), input);
    if (is_new && run.outcome.ending.finished()) continue;
    for (uint64_t index = 0; index < StartState::kStates; ++index) {
      trial.judge(first->second, StartState::numbered(index, seed), 1,
                  [&] { return Partners::Partner{input, run}; });
    }
  }
  return result;
}

BatchResult fuzz(Tester& tester, const Batch& batch) {
  CpuTimer timer;
  const Features features = features_of(tester, batch);
  BatchResult result;
  for (uint64_t done = 0; done < batch.cases; done += kCasesPerProgram) {
    const uint64_t number = batch.first_program + done / kCasesPerProgram;
    const std::vector<Bytes>& code = batch.revizor_code;
    Program program = code.empty() ? numbered_program(batch.seed, number, features)
                                   : link_revizor_code(code[done / kCasesPerProgram % code.size()]);
    fuzz_program(tester, batch, std::move(program), number, combine(~batch.seed, number),
                 std::min(kCasesPerProgram, batch.cases - done), result);
  }
  result.finish(timer.lap());
  return result;
}

}  // namespace seqct
