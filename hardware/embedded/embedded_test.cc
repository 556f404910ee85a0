#include <gtest/gtest.h>

#include "hardware/embedded/core.h"
#include "machine/testing/sample.h"

namespace seqct {
namespace {

using enum Event::Kind;
using Cached = StartState::Cached;

TEST(Cache, BehavesLikeAListInOrderOfUseForEachSet) {
  Random random(1);
  Cache cache(16, 4, kLineSize);
  std::array<std::vector<Address>, 4> sets;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Address tag = random.below(32) * kLineSize;
    std::vector<Address>& set = sets[tag / kLineSize % 4];
    const bool present = std::erase(set, tag);
    if (trial % 500 == 0) {
      cache.clear();
      sets = {};
    } else if (random.percent(15)) {
      ASSERT_EQ(cache.remove(tag), present);
    } else {
      ASSERT_EQ(cache.find(tag) != nullptr, present);
      set.push_back(tag);
      std::optional<Address> victim;
      if (set.size() > 4) victim = set.front(), set.erase(set.begin());
      ASSERT_TRUE(present || cache.insert(tag, 0) == victim);
    }
  }
}

TEST(Cache, RejectsAShapeThatItCannotIndex) {
  EXPECT_THROW(Cache(24, 4, 64), std::invalid_argument);
  EXPECT_THROW(Cache(17, 4, 64), std::invalid_argument);
  EXPECT_THROW(Cache(16, 0, 64), std::invalid_argument);
  EXPECT_THROW(Cache(16, 4, 48), std::invalid_argument);
}

// The latencies are those of the paper's Table 3, with 50 ns at 2 GHz.
class Memories : public testing::Test {
 protected:
  static constexpr Cycle kL1 = 2, kL2 = kL1 + 20, kDram = kL2 + 40 + 100;
  static constexpr Address kSameSet = 4096;

  Memories() { start(Cached::kNothing); }
  void start(Cached cached) {
    recorder_.start(ObserverKind::named("full"), {});
    hierarchy_.reset({cached}, {});
  }
  Cycle load(Address address) {
    now_ += 1000;
    return hierarchy_.access(kLoad, {address, address + 8}, now_) - now_;
  }

  const CoreConfig config_;
  Recorder recorder_;
  Hierarchy hierarchy_{config_, recorder_};
  Cycle now_ = 0;
};

TEST_F(Memories, AnswerFromTheNearestLevelThatHasTheLine) {
  EXPECT_EQ(load(0), kDram);
  EXPECT_EQ(load(56), kL1);
  for (Address way = 1; way <= 8; ++way) load(way * kSameSet);
  EXPECT_EQ(load(0), kL2);
}

TEST_F(Memories, NeedBothLinesOfAStraddlingLoad) {
  load(0);
  EXPECT_EQ(load(57), kDram);
}

TEST_F(Memories, LoseAFlushedLineFromEveryLevel) {
  for (Cached cached : {Cached::kNothing, Cached::kEverything}) {
    start(cached);
    load(0);
    for (Address line : {0, 64}) hierarchy_.flush(line, now_);
    EXPECT_EQ(load(0), kDram);
    EXPECT_EQ(load(64), kDram);
  }
}

TEST_F(Memories, KeepTheOtherLinesOfASetThroughAFlush) {
  start(Cached::kEverything);
  for (Address way = 1; way <= 8; ++way) load(way * kSameSet);
  hierarchy_.flush(0, now_);
  for (Address way = 1; way <= 8; ++way) EXPECT_EQ(load(way * kSameSet), kL1);
}

TEST_F(Memories, OverlapAsManyMissesAsThereAreMshrs) {
  for (Address i = 0; i <= 16; ++i) {
    EXPECT_EQ(hierarchy_.access(kLoad, {64 * i, 64 * i + 1}, 0) > kDram, i == 16);
  }
}

TEST_F(Memories, WalkThePageTableUntilTheTlbHasThePage) {
  EXPECT_EQ(hierarchy_.translate({0, 8}, 0), 20);
  EXPECT_EQ(hierarchy_.translate({64, 72}, 100), 100);
  EXPECT_EQ(hierarchy_.translate({4090, 4098}, 200), 220);
  for (Address page = 1; page <= 64; ++page)
    hierarchy_.translate({page << 12, page << 12 | 1}, 300);
  EXPECT_EQ(hierarchy_.translate({0, 8}, 400), 420);
}

TEST(Predictor, LearnsWhenAShortLoopEnds) {
  const CoreConfig config;
  Predictor predictor(config);
  predictor.reset({});
  Predictor::History history;
  const Branch branch{100, 102, 50, BranchKind::kConditional};
  int late_mistakes = 0;
  for (int i = 1; i <= 1000; ++i) {
    const Address target = i % 10 ? 50 : 102;
    late_mistakes += i > 500 && predictor.predict(branch, history).target != target;
    predictor.train(branch, history, target);
    Predictor::advance(branch, target, false, history);
  }
  EXPECT_EQ(late_mistakes, 0);
}

TEST(Predictor, SharesTargetsBetweenBranches64KibApartUntilReset) {
  const CoreConfig config;
  Predictor predictor(config);
  const auto jump = [](Address pc) { return Branch{pc, pc + 2, 0, BranchKind::kIndirectJump}; };
  predictor.reset({});
  predictor.train(jump(0x1'0000), {}, 777);
  EXPECT_EQ(predictor.predict(jump(0x2'0000), {}).target, 777);
  EXPECT_EQ(predictor.predict(jump(0x1'1000), {}).target, 0x1'1002);
  predictor.reset({});
  EXPECT_EQ(predictor.predict(jump(0x1'0000), {}).target, 0x1'0002);
}

TEST(ReturnStack, GivesStaleAddressesAfterAnOverflow) {
  ReturnStack stack;
  for (Address address = 1; address <= 17; ++address) stack.push(address);
  for (Address address = 17; address > 1; --address, stack.pop()) EXPECT_EQ(stack.top(), address);
  EXPECT_EQ(stack.top(), 17);
}

TEST(IssueQueue, HasRoomOnceFewerInstructionsWaitThanItHasEntries) {
  Random random(4);
  IssueQueue queue(8);
  std::vector<Cycle> departures;
  for (Cycle now = 1; departures.size() < 2000; now += random.below(3)) {
    const auto waiting_at = [&](Cycle cycle) {
      return std::ranges::count_if(departures, [&](Cycle leaves) { return leaves > cycle; });
    };
    const Cycle dispatch = std::max(now, queue.free_at());
    ASSERT_LT(waiting_at(dispatch), 8);
    ASSERT_TRUE(dispatch == now || waiting_at(dispatch - 1) >= 8);
    queue.put(departures.emplace_back((now = dispatch) + random.between(1, 30)));
  }
}

// The reference: each byte comes from the youngest store to it that has executed.
TEST(StoreQueue, GivesALoadTheBytesOfTheStoresThatHaveExecuted) {
  constexpr Cycle kNow = 10;
  Random random(2);
  const auto any_range = [&] {
    const Address begin = random.below(16);
    return Range{begin, begin + random.pick({1, 2, 4, 8, 16})};
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Memory memory;
    memory.set_areas({Memory::Area::zeroed({{0, kPageSize}, true})});
    StoreQueue queue(8);
    Bytes visible(32);
    for (uint8_t number = 0; number < 4; ++number) {
      StoreQueue::Store store{any_range(), number, random.pick({kNow, kNow + 1}), 100};
      const Bytes value(store.range.size(), number + 1);
      memory.read(store.range.begin, std::span(store.overwritten).first(value.size()));
      memory.overwrite(store.range.begin, value);
      if (store.executed <= kNow) std::ranges::copy(value, &visible[store.range.begin]);
      queue.put(number, store);
    }
    const Range load = any_range();
    const Bytes expected(visible.begin() + load.begin, visible.begin() + load.end);
    const StoreQueue::Match match = queue.match(4, load, kNow, memory);
    ASSERT_EQ(match.bypasses, expected != memory.read(load));
    ASSERT_TRUE(!match.bypasses ||
                std::equal(expected.begin(), expected.end(), match.stale.begin()));
  }
}

// The observers that tell two runs apart.
std::string observers_of(const std::vector<Event>& a, const std::vector<Event>& b) {
  std::string names;
  for (const ObserverKind& kind : ObserverKind::all()) {
    const auto digest = [&](const std::vector<Event>& events) {
      Recorder recorder;
      recorder.start(kind, {});
      for (const Event& each : events)
        recorder.record(each.kind, each.address, each.cycle, each.level);
      return recorder.finish(events.back().cycle).digest;
    };
    if (digest(a) != digest(b)) names += (names.empty() ? "" : " ") + std::string(kind.name);
  }
  return names;
}

TEST(Observers, SeeOnlyWhatTheirAttackerDoes) {
  const auto of_addresses = [](Event::Kind kind, Level level = {}) {
    return observers_of({{kind, level, 0x1000}}, {{kind, level, 0x2000}});
  };
  EXPECT_EQ(of_addresses(kLoad), "full lines");
  EXPECT_EQ(of_addresses(kTranslateData), "full pages");
  EXPECT_EQ(of_addresses(kFill, Level::kL1d), "full l1d");
  EXPECT_EQ(of_addresses(kFill, Level::kL1i), "full l1i");
  EXPECT_EQ(of_addresses(kBtuHit), "full");
  EXPECT_EQ(observers_of({{kLoad, {}, 64, 1}}, {{kLoad, {}, 64, 2}}), "full time");
  EXPECT_EQ(observers_of({{kFill, {}, 64}, {kEvict, {}, 64}}, {{kPredict}}), "full");
  EXPECT_EQ(observers_of({{kLoad, {}, 64, 1, 0x111}}, {{kLoad, {}, 64, 1, 0x222}}), "");
}

class Pipeline : public testing::Test {
 protected:
  HardwareRun run(const char* design, uint64_t secret) {
    core_.load(bench_.program, traces_);
    return core_.run(input_of(secret),
                     {&Design::named(design), &ObserverKind::named("full"), {Cached::kSecrets}});
  }
  bool leaks(const std::string& text, const char* design = "baseline") {
    bench_.load(text);
    return run(design, 0).trace.digest != run(design, 64).trace.digest;
  }
  Cycle cycles(const std::string& text) {
    bench_.load(text);
    return run("baseline", 0).counters.cycles;
  }

  const std::string slow_branch_ = "cmp qword ptr [known], 0; jz exit;";
  const std::string leak_ = "mov rax, [secret]; mov al, [table + rax];";
  Bench bench_;
  const TraceSet traces_;
  Core core_{bench_.machine, {}};
};

TEST_F(Pipeline, RunsAWrongPathOnlyWhereItPredicts) {
  EXPECT_TRUE(leaks(slow_branch_ + leak_));
  EXPECT_FALSE(leaks(slow_branch_ + leak_, "stall"));
  EXPECT_FALSE(leaks(slow_branch_ + leak_, "cassandra"));
}

TEST_F(Pipeline, IssuesNothingPastAFenceOnAWrongPath) {
  for (const char* fence : {"lfence;", "mfence;", "cpuid;"}) {
    EXPECT_FALSE(leaks(slow_branch_ + fence + leak_)) << fence;
  }
  EXPECT_TRUE(leaks(slow_branch_ + "sfence;" + leak_));
}

TEST_F(Pipeline, EndsAWrongPathWhenTheRobIsFull) {
  const std::string slower =
      "mov rbx, [table + 2048]; mov rbx, [table + 1024 + rbx];"
      "cmp qword ptr [known + rbx], 0; jz exit;";
  EXPECT_TRUE(leaks(slower + ".fill 480, 1, 0x90;" + leak_));
  EXPECT_FALSE(leaks(slower + ".fill 512, 1, 0x90;" + leak_));
}

// Hand-written assembly keeps its tables among its code.
TEST_F(Pipeline, RecoversFromAWrongPathThroughData) {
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

TEST_F(Pipeline, GatesAWrongPathAtTheStartOfCryptoCode) {
  EXPECT_TRUE(leaks(slow_branch_ + "crypto:" + leak_, "cassandra-ungated"));
  EXPECT_FALSE(leaks(slow_branch_ + "crypto:" + leak_, "cassandra+stl"));
}

TEST_F(Pipeline, LetsALoadBypassAStoreOnlyWhereTheDesignDoes) {
  const std::string text = "mov rbx, [known]; mov qword ptr [secret + rbx], 0;" + leak_;
  EXPECT_TRUE(leaks(text, "cassandra"));
  EXPECT_FALSE(leaks(text, "cassandra+stl"));
}

TEST_F(Pipeline, ShowsTheOperandsOfADivisionUnderEveryDesign) {
  EXPECT_TRUE(leaks("mov rax, [secret]; mov ecx, 1; div rcx", "stall"));
}

TEST_F(Pipeline, TakesACycleForEachDependentAddition) {
  EXPECT_EQ(cycles(".rept 200; add rax, rax; .endr") - cycles(".rept 100; add rax, rax; .endr"),
            100);
}

TEST_F(Pipeline, LetsRdtscTellAHitFromAMiss) {
  const std::string timed =
      "mfence; rdtsc; mov ebx, eax; mov cl, [secret]; lfence; rdtsc; sub eax, ebx";
  cycles(timed);
  EXPECT_LT(bench_.machine.read(kRax), 30);
  cycles("clflush [secret];" + timed);
  EXPECT_GT(bench_.machine.read(kRax), 160);
}

}  // namespace
}  // namespace seqct
