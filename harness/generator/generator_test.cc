#include "harness/generator/generator.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "contracts/inputs.h"
#include "contracts/model.h"
#include "hardware/embedded/core.h"
#include "hardware/traces/analysis.h"
#include "machine/linux.h"
#include "machine/testing/native.h"

namespace seqct {
namespace {

const std::string kNewest = processors().back();

class GeneratedPrograms : public testing::Test {
 protected:
  static constexpr uint64_t kSample = 200;

  void load(uint64_t seed, Features features = {.cpu = kNewest}) {
    random_ = Random(seed);
    machine_.load(program_ = link(generate(Genome::random(random_), features)));
    traces_ = analyse(machine_, Procedure::named("taint"), seed).traces;
    core_.load(program_, traces_);
  }
  Input input() { return random_input(program_, random_); }
  std::array<Input, 2> pair(Model& model) {
    const Input first = input();
    const Labels exposed = model.run_with_taint(first).exposed;
    return {first, boost(program_, first, model.taint().free_words(), exposed, random_)};
  }
  HardwareRun run(const Input& input, const Design& design, uint64_t state) {
    StartState start = StartState::numbered(state, state);
    if (state % 4 == 3) start.interrupt_every = 17, start.interrupts_flush_btu = true;
    return core_.run(input, {&design, &ObserverKind::named("full"), start});
  }

  Random random_{0};
  Linux kernel_;
  Machine machine_{kernel_};
  Core core_{machine_, {}};
  Program program_;
  TraceSet traces_;
};

TEST_F(GeneratedPrograms, ComputeWhatTheHostDoesUnderEveryContractAndDesign) {
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed, {.variable_time = seed % 2 == 0, .cpu = kNewest});
    Input given = input();
    if (seed % 5 == 0) given.injection = {{0, ~Address{0}}, sandbox::kSecrets.begin};
    const auto expected = run_natively({{&program_, given}})[0];
    ASSERT_TRUE(expected) << seed;
    for (const char* contract :
         {"ct-seq", "arch-cond", "ct-lvi", seed % 8 ? "mem" : "ct-cond+bpas"}) {
      Contract clauses = Contract::named(contract);
      clauses.window = 20;
      ASSERT_TRUE(Model(machine_, clauses).run(given).outcome.ending.finished());
      ASSERT_TRUE(final_state(machine_) == expected) << seed << ' ' << contract;
    }
    for (const Design& design : Design::all()) {
      ASSERT_TRUE(run(given, design, seed).outcome.ending.finished());
      ASSERT_TRUE(final_state(machine_) == expected) << seed << ' ' << design.name;
    }
  }
}

TEST_F(GeneratedPrograms, ComputeWhatTheHostDoesWithEveryForm) {
  Model model(machine_, Contract::named("ct-seq"));
  std::vector<Program> programs(10 * kSample);
  std::vector<NativeRun> runs;
  for (Program& program : programs) {
    program = link(generate(Genome::random(random_), {.variable_time = true, .cpu = kNewest}));
    runs.push_back({&program, random_input(program, random_)});
  }
  const auto expected = run_natively(runs);
  for (size_t number = 0; number < runs.size(); ++number) {
    machine_.load(programs[number]);
    ASSERT_TRUE(model.run(runs[number].input).outcome.ending.finished()) << number;
    ASSERT_TRUE(final_state(machine_) == expected[number]) << number;
  }
}

TEST_F(GeneratedPrograms, HaveEqualContractTracesOnBoostedPairs) {
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed, {.variable_time = true, .cpu = kNewest});
    for (const char* name : {"ct", "ct+div", "mem", "arch", "line", "page", "ct-cond", "ct-bpas"}) {
      Contract contract = Contract::named(name);
      contract.window = 12;
      Model model(machine_, contract);
      const auto [first, second] = pair(model);
      EXPECT_NE(first.bytes, second.bytes);
      EXPECT_EQ(model.run(first).trace.digest, model.run(second).trace.digest)
          << seed << ' ' << name;
    }
  }
}

TEST_F(GeneratedPrograms, LeakOnTheBaselineAndNeverOnASoundDesign) {
  Model model(machine_, Contract::named("ct-seq"));
  uint64_t leaking = 0;
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed);
    bool leaked = false;
    for (uint64_t state = 0; state < 8; ++state) {
      const std::array<Input, 2> inputs = pair(model);
      const auto leaks = [&](const char* name) {
        const Design& design = Design::named(name);
        return run(inputs[0], design, state).trace.digest !=
               run(inputs[1], design, state).trace.digest;
      };
      leaked = leaked || leaks("baseline");
      for (const char* name : {"stall", "cassandra+stl", "cassandra-strict"}) {
        ASSERT_FALSE(leaks(name)) << seed << ' ' << name;
      }
    }
    leaking += leaked;
  }
  EXPECT_GT(leaking, kSample / 5);
}

TEST_F(GeneratedPrograms, WithWideInstructionsNeverLeakOnADesignThatTracksTaint) {
  if (host_level() < Isa::kV3) GTEST_SKIP() << "the host lacks x86-64-v3";
  for (uint64_t seed = 0; seed < 10 * kSample; ++seed) {
    Random random(seed);
    if (!generate(Genome::random(random), {.cpu = kNewest}).beyond_sse2) continue;
    load(seed);
    for (const char* name : {"stt", "spt", "prospect"}) {
      const Design& design = Design::named(name);
      Model model(machine_, Contract::named(design.claim.contract));
      for (uint64_t state = 0; state < 4; ++state) {
        const auto [first, second] = pair(model);
        ASSERT_EQ(run(first, design, state).trace.digest, run(second, design, state).trace.digest)
            << seed << ' ' << name;
      }
    }
  }
}

TEST_F(GeneratedPrograms, AreNeverReplayedWronglyOnInputsOutsideTheProfile) {
  BranchCounters branches;
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed);
    for (uint64_t state = 0; state < 20; ++state) {
      branches += run(input(), Design::named("cassandra"), state).counters.branches;
    }
  }
  EXPECT_EQ(branches.replayed_wrongly, 0);
  EXPECT_GT(branches.replayed, branches.crypto / 2);
}

TEST_F(GeneratedPrograms, RunOnAUsedCoreAsOnANewOne) {
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed);
    const Input given = input();
    const Experiment experiment{&Design::all()[seed % Design::all().size()],
                                &ObserverKind::named("full"), StartState::numbered(seed, 1)};
    Core fresh(machine_, {});
    fresh.load(program_, traces_);
    ASSERT_EQ(core_.run(given, experiment).trace.digest, fresh.run(given, experiment).trace.digest);
  }
}

TEST_F(GeneratedPrograms, AreRepeatedOnlyWhereTheCoreWouldDoTheSame) {
  Recording recording(machine_);
  Core core(machine_, CoreConfig::small(), nullptr, &recording);
  Model model(machine_, Contract::named("ct-seq"));
  uint64_t repeats = 0, leaks = 0;
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed, {.variable_time = seed % 4 == 0, .cpu = kNewest});
    core.load(program_, traces_);
    const auto [base, partner] = pair(model);
    for (const Design& design : Design::all()) {
      Coverage timed, repeated;
      Experiment experiment{&design, &ObserverKind::named("full"), StartState::numbered(seed, 1)};
      experiment.start.interrupt_every = random_.pick({0, 0, 9});
      experiment.coverage = &repeated;
      recording.request();
      const uint64_t first = core.run(base, experiment).trace.digest;
      repeated = {};
      const std::optional<HardwareRun> repeat = recording.repeat(partner, &repeated);
      experiment.coverage = &timed;
      const HardwareRun real = core.run(partner, experiment);
      leaks += real.trace.digest != first;
      if (!repeat) continue;
      ++repeats;
      ASSERT_EQ(repeat->trace.digest, real.trace.digest) << seed << ' ' << design.name;
      ASSERT_EQ(repeat->outcome.digest, real.outcome.digest) << seed << ' ' << design.name;
      ASSERT_EQ(repeated.counts, timed.counts) << seed << ' ' << design.name;
    }
  }
  EXPECT_GT(repeats, kSample * Design::all().size() / 2);
  EXPECT_GT(leaks, kSample / 2);
}

TEST_F(GeneratedPrograms, SurviveBeingSplitAndLinkedAgain) {
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed);
    const Program again = link(listing_of(program_));
    ASSERT_EQ(again.contents[0].bytes, program_.contents[0].bytes) << seed;
    ASSERT_EQ(again.cpu, program_.cpu) << seed;
    ASSERT_EQ(again.crypto, program_.crypto) << seed;
    ASSERT_EQ(again.registers.pc, program_.registers.pc) << seed;
  }
}

// What the right paths of some programs run.
struct Census : Driver {
  std::set<std::string> classes;
  std::map<Address, std::set<Address>> lines_by_set;  // Of a cache with one page a way.

  void step(const Step& step) override {
    const Classes found = classes_of(step.instruction, step.accesses);
    for (size_t index = 0; index < kInstructionClasses; ++index) {
      const auto each = static_cast<InstructionClass>(index);
      if (found & class_set(each)) classes.insert(name_of(each));
    }
    for (const Access& access : step.accesses) {
      lines_by_set[line_of(access.address) % kPageSize].insert(line_of(access.address));
    }
  }
};

TEST_F(GeneratedPrograms, HaveEveryClassAndVariableTimeOnlyWhereItIsAllowed) {
  std::set<std::string> expected{"integer",
                                 "multiplication",
                                 "vector",
                                 "branch",
                                 "string",
                                 "push or pop",
                                 "read-modify-write",
                                 "atomic",
                                 "prefetch",
                                 "flush",
                                 "line-crossing load",
                                 "line-crossing store",
                                 "page-crossing access"};
  for (std::string bytes : {"1", "2", "4", "8", "16"}) {
    expected.insert({bytes + "-byte load", bytes + "-byte store"});
  }
  for (bool variable_time : {false, true}) {
    Census census;
    for (uint64_t seed = 0; seed < kSample; ++seed) {
      load(seed, {.variable_time = variable_time});
      machine_.run(input(), census);
    }
    if (variable_time) expected.insert({"division", "floating point"});
    EXPECT_EQ(census.classes, expected);
  }
}

TEST_F(GeneratedPrograms, HaveTheClassesOfEachProcessorAndNoneOfANewerOne) {
  const std::map<std::string, std::string> oldest_with = {
      {"32-byte load", "x86-64-v3"},  {"32-byte store", "x86-64-v3"},
      {"masked access", "x86-64-v3"}, {"gather or scatter", "x86-64-v3"},
      {"64-byte load", "x86-64-v4"},  {"64-byte store", "x86-64-v4"}};
  for (const std::string& cpu : processors()) {
    Census census;
    for (uint64_t seed = 0; seed < kSample / 2; ++seed) {
      load(seed, {.cpu = cpu});
      ASSERT_LE(program_.cpu, cpu);
      machine_.run(input(), census);
    }
    for (const auto& [name, oldest] : oldest_with) {
      EXPECT_EQ(census.classes.contains(name), cpu >= oldest) << cpu << ' ' << name;
    }
  }
}

TEST_F(GeneratedPrograms, AreMostlyTheSameForEveryProcessor) {
  uint64_t same = 0;
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    const Genome genome = Genome::random(random_);
    same += link(generate(genome, {})).contents[0].bytes ==
            link(generate(genome, {.cpu = kNewest})).contents[0].bytes;
  }
  EXPECT_GT(same, kSample / 2);
}

TEST_F(GeneratedPrograms, OverflowASetOfEightWays) {
  int overflowing = 0;
  for (uint64_t seed = 0; seed < kSample; ++seed) {
    load(seed);
    Census census;
    machine_.run(input(), census);
    overflowing += std::ranges::any_of(census.lines_by_set,
                                       [](const auto& set) { return set.second.size() > 8; });
  }
  EXPECT_GT(overflowing, 0);
}

TEST(Listing, RefusesAJumpIntoTheMiddleOfAnInstruction) {
  for (uint8_t offset : {1, 5}) {
    EXPECT_THROW(link_revizor_code({0xeb, offset, 0xb8, 1, 0, 0, 0, 0xcc, 0x90}),
                 std::invalid_argument);
  }
}

TEST_F(GeneratedPrograms, FinishWhateverTheGenomeAndFeatures) {
  Model model(machine_, Contract::named("ct-seq"));
  for (int bits = 0; bits < 256; ++bits) {
    const auto has = [&](int bit) { return (bits >> bit & 1) != 0; };
    Genome genome{random_.next(), std::vector<uint64_t>(random_.pick({0, 1, 160, 500}))};
    for (uint64_t& gene : genome.genes) gene = has(6) ? bits : random_.next();
    program_ =
        link(generate(genome, {has(0), has(1), has(2), has(3), has(4), has(7), has(5), kNewest}));
    machine_.load(program_);
    const Ending ending = model.run(input()).outcome.ending;
    ASSERT_TRUE(ending.finished()) << bits << ' ' << ending.detail;
  }
}

}  // namespace
}  // namespace seqct
