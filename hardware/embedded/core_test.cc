#include "hardware/embedded/core.h"

#include <gtest/gtest.h>

#include "hardware/backend/delay.h"
#include "machine/testing/sample.h"

namespace seqct {
namespace {

using Cached = StartState::Cached;

class Runs : public testing::Test {
 protected:
  void set_core(const std::map<std::string, std::string>& parameters) {
    core_.emplace(bench_.machine, with_parameters({}, parameters));
  }
  HardwareRun run(const char* design, uint64_t secret, Follower* follower = nullptr) {
    core_->load(bench_.program, traces_);
    return core_->run(input_of(secret), {.design = &Design::named(design),
                                         .observer = &ObserverKind::named(observer_),
                                         .start = start_,
                                         .follower = follower,
                                         .logged = {0, kNever}});
  }
  // Of the instruction at the label, the last time that it was fetched.
  Passage passage(const HardwareRun& run, const std::string& label) {
    return *std::ranges::find(run.passages.rbegin(), run.passages.rend(), bench_.at(label),
                              &Passage::pc);
  }
  Delay delay(const std::string& text) {
    bench_.load(text);
    return first_delay({run("baseline", 0).passages, run("baseline", 64).passages}).value();
  }
  bool leaks(const std::string& text, const char* design = "baseline") {
    bench_.load(text);
    return run(design, 0).trace.digest != run(design, 64).trace.digest;
  }
  Cycle cycles(const std::string& text, const char* design = "baseline") {
    bench_.load(text);
    return run(design, 0).counters.cycles;
  }

  const std::string slow_branch_ = "cmp qword ptr [known], 0; jz exit;";
  const std::string leak_ = "mov rax, [secret]; mov al, [table + rax];";
  Bench bench_;
  const TraceSet traces_;
  std::optional<Core> core_{std::in_place, bench_.machine, CoreConfig{}};
  const char* observer_ = "full";
  StartState start_{Cached::kSecrets};
};

TEST_F(Runs, RunsAWrongPathOnlyWhereItPredicts) {
  EXPECT_TRUE(leaks(slow_branch_ + leak_));
  EXPECT_FALSE(leaks(slow_branch_ + leak_, "stall"));
  EXPECT_FALSE(leaks(slow_branch_ + leak_, "cassandra"));
}

// The second store's address is a stale secret, so stt never lets it be used.
TEST_F(Runs, ShowsNoUnusedAddressOfAStoreThroughAnInterruptedLoad) {
  const std::string text =
      "mov rcx, [known]; mov qword ptr [secret + rcx], 0; mov rax, [secret];"
      "mov [table + rax], rbx; mov rdx, [table + 64];";
  EXPECT_TRUE(leaks(text));
  for (start_.interrupt_every = 1; start_.interrupt_every < 7; ++start_.interrupt_every) {
    EXPECT_FALSE(leaks(text, "stt")) << start_.interrupt_every;
  }
}

TEST_F(Runs, ForwardsPastAStoreWithoutAnAddressWhereverThatGoes) {
  bench_.load(slow_branch_ +
              "mov [table + 64], rcx; mov rax, [secret]; mov [table + rax], rbx;"
              "imul rcx, rcx; load: mov rdx, [table + 64 + rcx];");
  EXPECT_EQ(passage(run("stt", 0), "load").completed, passage(run("stt", 64), "load").completed);
}

// The load has its value from the second store, wherever the third one goes.
TEST_F(Runs, IsNotSquashedByAStoreThatAYoungerOneHasReplaced) {
  EXPECT_FALSE(leaks(slow_branch_ +
                         "xor ecx, ecx; imul ecx, ecx; imul ecx, ecx; imul ecx, ecx; imul ecx, ecx;"
                         "mov [table + 64 + rcx], rbx; mov [table + 64], rbx; mov rax, [secret];"
                         "mov [table + rax], rbx; xor esi, esi; imul esi, esi;"
                         "mov rdx, [table + 64 + rsi];",
                     "stt"));
}

TEST_F(Runs, LetsALoadBypassAScatterWhoseElementsAreFarApart) {
  if (host_level() < Isa::kV4) GTEST_SKIP() << "the host lacks x86-64-v4";
  bench_.program = assemble(
      "mov eax, 0x1000; or rax, [known]; vmovq xmm1, rax; kxnorq k1, k0, k0;"
      "vpscatterqq [secret + xmm1] {k1}, xmm0;" +
      leak_);
  bench_.program.cpu = "x86-64-v4";
  bench_.machine.load(bench_.program);
  EXPECT_NE(run("cassandra", 0).trace.digest, run("cassandra", 64).trace.digest);
  EXPECT_EQ(run("cassandra+stl", 0).trace.digest, run("cassandra+stl", 64).trace.digest);
}

TEST_F(Runs, IssuesNothingPastAFenceOnAWrongPath) {
  for (const char* fence : {"lfence;", "mfence;", "cpuid;"}) {
    EXPECT_FALSE(leaks(slow_branch_ + fence + leak_)) << fence;
  }
  EXPECT_TRUE(leaks(slow_branch_ + "sfence;" + leak_));
}

TEST_F(Runs, EndsAWrongPathWhenTheRobIsFull) {
  const std::string slower =
      "mov rbx, [table + 2048]; mov rbx, [table + 1024 + rbx];"
      "cmp qword ptr [known + rbx], 0; jz exit;";
  EXPECT_TRUE(leaks(slower + ".fill 480, 1, 0x90;" + leak_));
  EXPECT_FALSE(leaks(slower + ".fill 512, 1, 0x90;" + leak_));
}

// Hand-written assembly keeps its tables among its code.
TEST_F(Runs, RecoversFromAWrongPathThroughData) {
  bench_.load(".irp r, ax, cx, bx, bp, si, di; mov e\\r, table; .endr;" + slow_branch_ +
              "data: .fill 256");
  const uint64_t expected = bench_.run().digest;
  const auto data = std::span(bench_.program.contents[0].bytes)
                        .subspan(bench_.at("data") - kSampleCode.begin, 256);
  Random random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    random.fill(data);
    bench_.machine.load(bench_.program);
    const Outcome outcome = run("baseline", 0).outcome;
    ASSERT_TRUE(outcome.ending.finished() && outcome.digest == expected)
        << trial << ' ' << outcome.ending.detail;
  }
}

TEST_F(Runs, GatesAWrongPathAtTheStartOfCryptoCode) {
  EXPECT_TRUE(leaks(slow_branch_ + "crypto:" + leak_, "cassandra-ungated"));
  EXPECT_FALSE(leaks(slow_branch_ + "crypto:" + leak_, "cassandra+stl"));
}

TEST_F(Runs, LetsALoadBypassAStoreOnlyWhereTheDesignDoes) {
  const std::string text = "mov rbx, [known]; mov qword ptr [secret + rbx], 0;" + leak_;
  EXPECT_TRUE(leaks(text, "cassandra"));
  EXPECT_FALSE(leaks(text, "cassandra+stl"));
}

TEST_F(Runs, ShowsTheOperandsOfADivisionUnderEveryDesign) {
  EXPECT_TRUE(leaks("mov rax, [secret]; mov ecx, 1; div rcx", "stall"));
}

TEST_F(Runs, TakesACycleForEachDependentAddition) {
  EXPECT_EQ(cycles(".rept 200; add rax, rax; .endr") - cycles(".rept 100; add rax, rax; .endr"),
            100);
}

TEST_F(Runs, LetsRdtscTellAHitFromAMiss) {
  const std::string timed =
      "mfence; rdtsc; mov ebx, eax; mov cl, [secret]; lfence; rdtsc; sub eax, ebx";
  cycles(timed);
  EXPECT_LT(bench_.machine.read(kRax), 30);
  cycles("clflush [secret];" + timed);
  EXPECT_GT(bench_.machine.read(kRax), 160);
}

TEST_F(Runs, SendsALoadToMemoryAheadOfAStoreAndHoldsOnlyItsDependants) {
  bench_.load(
      "mov rbx, [known]; store: mov [stack + rbx], rbx; load: mov rax, [secret]; use: inc rax");
  const HardwareRun held = run("cassandra+stl", 0), waiting = run("cassandra+ssbd", 0);
  EXPECT_LT(passage(held, "load").issued + 100, passage(held, "store").issued);
  EXPECT_GT(passage(held, "use").issued, passage(held, "store").issued);
  EXPECT_GT(passage(waiting, "load").issued, passage(waiting, "store").issued);
}

TEST_F(Runs, HoldsNoDependantForTheDataOfAStoreElsewhere) {
  const std::string late_data = "mov rbx, [known]; store: mov [secret + 8], rbx;";
  bench_.load(late_data + "mov rax, [secret]; use: inc rax");
  const HardwareRun held = run("cassandra+stl", 0);
  EXPECT_LT(passage(held, "use").completed + 100, passage(held, "store").completed);
  EXPECT_FALSE(leaks("mov rbx, [known]; mov [secret], rbx;" + leak_, "cassandra+stl"));
}

TEST_F(Runs, LetsAWrongPathTakeTheMshrsFromAnOlderLoad) {
  const std::string text =
      "mov rbx, [secret]; mov edi, table; mov eax, [rdi]; mfence; xor ecx, ecx;"
      ".rept 20; imul rcx, rcx; .endr; older: cmp qword ptr [known + rcx], 0; jz exit;"
      ".rept 16; add rdi, rbx; mov eax, [rdi]; .endr";
  const Delay found = delay(text);
  EXPECT_EQ(found.pc, bench_.at("older"));
  EXPECT_EQ(found.resource, Resource::kMshr);
  EXPECT_EQ(found.cause.value().speculation.source, Source::kPht);
  observer_ = "time";
  EXPECT_TRUE(leaks(text));
  EXPECT_FALSE(leaks(text, "ghostminion"));
  set_core({{"mshrs", "32"}});
  EXPECT_FALSE(leaks(text));
}

// The secret decides whether a wrong-path load hits, and so when its dependants are ready.
TEST_F(Runs, LetsAWrongPathKeepAUnitFromAnOlderInstruction) {
  const auto contending = [](const std::string& operation) {
    return "mov rbx, [secret]; mov eax, [table]; mfence; mov esi, 1; mov eax, 1;"
           ".rept 12; xor edx, edx;" +
           operation +
           "; add rax, rdx; add rax, rdx; add rax, rdx; .endr;"
           "test rax, rax; jnz exit; mov r8, [table + rbx];"
           ".rept 8; mov rax, r8; xor edx, edx;" +
           operation + "; .endr";
  };
  set_core({{"issue_queue_entries", "256"}});
  EXPECT_EQ(delay(contending("div rsi")).resource, Resource::kDivider);
  observer_ = "time";
  EXPECT_FALSE(leaks(contending("imul rax, rsi")));
  set_core({{"issue_queue_entries", "256"},
            {"multiplier.pipelined", "false"},
            {"multiplier.latency", "6"}});
  EXPECT_EQ(delay(contending("imul rax, rsi")).resource, Resource::kPort);
}

TEST_F(Runs, LetsAWrongPathFillALineBeforeAnOlderLoadAsksForIt) {
  const Delay found = delay(
      "mov rbx, [secret]; mov rcx, [known]; older: cmp qword ptr [table + rcx], 0; jz exit;"
      "mov eax, [table + rbx]");
  EXPECT_EQ(found.pc, bench_.at("older"));
  EXPECT_EQ(found.resource, Resource::kDataCache);
}

TEST_F(Runs, DelaysOnlyTheResolutionOfALateCall) {
  bench_.load("lea rax, [1f]; late: call rax; jmp exit; 1: use: push rbx; pop rbx; ret");
  start_ = {.cached = Cached::kEverything,
            .targets = {{bench_.at("late"), bench_.at("use")}},
            .late = {bench_.at("late")}};
  const HardwareRun result = run("baseline", 0);
  EXPECT_GT(passage(result, "late").completed, StartState::kDelay);
  EXPECT_LT(passage(result, "use").completed, 30);
}

TEST_F(Runs, NeedsBothLinesOfALoadThatCrossesOne) {
  const std::string warm = "mov eax, [table]; mfence;";
  EXPECT_GT(cycles(warm + "mov eax, [table + 61]"), cycles(warm + "mov eax, [table + 60]") + 150);
}

TEST_F(Runs, PrefetchesTheNextLineOrTheNextStride) {
  const auto walk = [&](const char* prefetcher, int stride) {
    set_core({{"prefetcher", prefetcher}});
    return cycles("mov edi, table; mov ecx, 8; 1: mov eax, [rdi]; lfence; add edi, " +
                  std::to_string(stride) + "; dec ecx; jnz 1b");
  };
  EXPECT_LT(walk("next-line", 64) + 400, walk("none", 64));
  EXPECT_EQ(walk("next-line", 192), walk("none", 192));
  EXPECT_LT(walk("stride", 192) + 300, walk("none", 192));
}

TEST_F(Runs, RunsStraightPastAReturnOnlyOnACoreThatDoes) {
  const std::string text = "call 1f; jmp exit; 1: mov rbx, [known]; add rsp, rbx; ret;" + leak_;
  EXPECT_FALSE(leaks(text));
  set_core({{"straight_line", "true"}});
  EXPECT_TRUE(leaks(text));
  EXPECT_FALSE(leaks(text, "cassandra"));
}

// Each of these stores is late, and each load may bypass it and send later ones elsewhere.
std::string tangled_accesses(Random& random) {
  std::string text = "mov rbx, [known];";
  for (int i = 0; i < 40; ++i) {
    const std::string reg = random.pick({"rax", "rbx", "rcx", "rdx"});
    const std::string index = random.pick({"rax", "rbx", "rcx", "rdx"});
    const std::string memory = "[table + " + index + "]";
    text += "and " + index + ", 31;" +
            random.pick<std::string>({"mov " + memory + ", " + reg, "add " + reg + ", " + memory,
                                      "xadd " + memory + ", " + reg,
                                      "imul " + reg + ", " + index + ", 5", "add " + reg + ", 3",
                                      "test " + reg + ", 1; jz 1f; inc " + index + "; 1:",
                                      "push " + reg + "; pop " + index}) +
            ";";
  }
  return text;
}

struct BalanceChecker : Follower {
  void start() override { depth = steps = latest = 0; }
  void step(const Step&, uint64_t number, Speculation speculation) override {
    EXPECT_GT(number, std::exchange(latest, number));
    EXPECT_TRUE(depth || speculation.source == Source::kSequential);
    steps += !depth;
  }
  void bypassed(Range, Address) override { ++bypasses; }
  void checkpoint() override { ++depth; }
  void rollback() override { EXPECT_GE(--depth, 0); }
  void event(const Event&, uint64_t) override {}

  int depth = 0, bypasses = 0;
  uint64_t steps = 0, latest = 0;
};

TEST_F(Runs, ComputesWhatTheProgramDoesOnEveryDesignAndCore) {
  Random random(7);
  BalanceChecker follower;
  for (int trial = 0; trial < 40; ++trial) {
    bench_.load(tangled_accesses(random));
    const Outcome expected = bench_.run();
    core_.emplace(bench_.machine, trial % 2 ? CoreConfig::small() : CoreConfig{});
    for (const Design& design : Design::all()) {
      start_ = StartState::numbered(random.next(), trial);
      start_.full = random.percent(30);
      start_.interrupt_every = random.pick({0, 0, 7});
      const HardwareRun alone = run(design.name.data(), 0);
      ASSERT_EQ(alone.outcome.digest, expected.digest) << design.name << trial;
      ASSERT_EQ(alone.outcome.instructions, expected.instructions);
      ASSERT_EQ(run(design.name.data(), 0, &follower).trace.digest, alone.trace.digest);
      ASSERT_EQ(follower.steps, expected.instructions);
    }
  }
  EXPECT_GT(follower.bypasses, 100);
}

// It lets a load pass one of two stores that it overlaps, and that one may execute first.
struct PassesOnlyTheOlderStore : Frontend {
  using Frontend::Frontend;
  bool may_bypass(const Overlap& overlap) const override { return overlap.stores_between; }
};

TEST_F(Runs, SquashesEveryLoadThatTheMachineHasGoneBackFor) {
  core_.emplace(bench_.machine, CoreConfig{}, [](const BtuConfig& config, BtuPort& port) {
    return std::unique_ptr<Frontend>(
        new PassesOnlyTheOlderStore(std::make_unique<Btu>(config, port)));
  });
  bench_.load(
      "mov rbx, [known]; mov dword ptr [secret], 1; mov dword ptr [secret + 4 + rbx], 2;"
      "mov rax, [secret]");
  EXPECT_EQ(run("cassandra+stl", 0).counters.squashes, 1);
}

}  // namespace
}  // namespace seqct
