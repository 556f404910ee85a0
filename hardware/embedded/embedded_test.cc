#include <gtest/gtest.h>

#include <set>

#include "hardware/embedded/pipeline.h"

namespace seqct {
namespace {

using enum Event::Kind;
using Cached = StartState::Cached;
using Asking = MemoryRequest::Kind;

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
      if (present) continue;
      const auto replaced = cache.insert(tag, 0);
      ASSERT_EQ(replaced ? std::optional(replaced->tag) : std::nullopt, victim);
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
  void start(Cached cached, bool full = false) {
    recorder_.start(ObserverKind::named("full"), {});
    start_ = {.cached = cached, .full = full};
    hierarchy_.reset(start_, {});
  }
  MemoryRequest next_load(Address address) {
    return {Asking::kLoad, line_of(address), now_ += 1000};
  }
  Cycle load(Address address) {
    const Cycle done = hierarchy_.access(next_load(address)).cycle;
    return done - now_;
  }
  Cycle translate(Address address, Cycle now) {
    return hierarchy_.access({Asking::kDataTranslation, address, now}).cycle;
  }

  StartState start_;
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

TEST_F(Memories, TellAPeekWhatAnAccessWouldTake) {
  Random random(5);
  for (int trial = 0; trial < 5000; ++trial) {
    if (trial % 100 == 0) start(random.pick({Cached::kNothing, Cached::kSome}), random.percent(50));
    const MemoryRequest request = next_load(random.below(12) * kSameSet + random.below(2) * 64);
    const bool held = hierarchy_.holds(request);
    const Cycle expected = hierarchy_.arrival(request);
    ASSERT_EQ(hierarchy_.peek(request).cycle, expected);
    ASSERT_EQ(hierarchy_.holds(request), held);
    ASSERT_EQ(hierarchy_.access(request).cycle, expected);
    ASSERT_EQ(held, expected == now_ + kL1);
  }
}

TEST_F(Memories, GiveAVictimBackWhenAFillIsUndone) {
  for (Address way = 0; way <= 8; ++way) load(way * kSameSet);
  for (const CacheFill& fill : hierarchy_.fills()) hierarchy_.undo(fill, now_);
  EXPECT_EQ(load(0), kL1);
  EXPECT_EQ(load(8 * kSameSet), kDram);
}

TEST_F(Memories, EndAsIfUndoneFillsHadNeverBeenMadeInWhateverOrder) {
  constexpr Address kLines = 14;
  Random random(6);
  const auto held = [&] {
    std::vector<bool> lines;
    for (Address way = 0; way < kLines; ++way)
      lines.push_back(hierarchy_.holds(next_load(way * kSameSet)));
    return lines;
  };
  for (int trial = 0; trial < 500; ++trial) {
    start(Cached::kNothing, trial % 2);
    std::vector<Address> kept;
    std::vector<CacheFill> open;
    for (int step = 0; step < 40 || !open.empty(); ++step) {
      const Address line = random.below(kLines) * kSameSet;
      if (!open.empty() && (step >= 40 || random.percent(20))) {
        const auto chosen = open.begin() + random.below(open.size());
        hierarchy_.undo(*chosen, now_);
        open.erase(chosen);
      } else if (random.percent(50)) {
        if (std::ranges::count(open, line, &CacheFill::line)) continue;
        load(kept.emplace_back(line));
      } else if (!hierarchy_.holds(next_load(line))) {
        load(line);
        open.push_back(hierarchy_.fills().back());
      }
    }
    const std::vector<bool> undone = held();
    start(Cached::kNothing, trial % 2);
    for (Address line : kept) load(line);
    ASSERT_EQ(undone, held()) << trial;
  }
}

TEST_F(Memories, StartWithTheProgramsDataInTheL2WhenTheL1IsFull) {
  start(Cached::kEverything, true);
  EXPECT_EQ(load(0), kL2);
  EXPECT_TRUE(Cache::is_attackers(hierarchy_.fills().back().victim.value().line));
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
    const Answer answer =
        hierarchy_.access({.kind = Asking::kLoad, .line = 64 * i, .can_retry = true});
    EXPECT_EQ(answer.cycle, kDram);
    EXPECT_EQ(answer.done(), i < 16);
  }
  EXPECT_GT(hierarchy_.access({Asking::kStore, 64 * 16, 0}).cycle, kDram);
}

TEST_F(Memories, WalkThePageTableUntilTheTlbHasThePage) {
  EXPECT_EQ(translate(0, 0), 20);
  EXPECT_EQ(translate(64, 100), 100);
  for (Address page = 1; page <= 64; ++page) translate(page << 12, 300);
  EXPECT_EQ(translate(0, 400), 420);
}

TEST(Predictor, LearnsWhenAShortLoopEnds) {
  const CoreConfig config;
  const StartState start;
  Predictor predictor(config);
  predictor.reset(start);
  Predictor::History history;
  const Branch branch{100, 102, 50, BranchKind::kConditional};
  int late_mistakes = 0;
  for (int i = 1; i <= 1000; ++i) {
    const Address target = i % 10 ? 50 : 102;
    late_mistakes += i > 500 && predictor.predict(branch, history).target != target;
    predictor.train(branch, history.directions, target);
    Predictor::advance(branch, target, false, history);
  }
  EXPECT_EQ(late_mistakes, 0);
}

TEST(Predictor, SharesTargetsBetweenBranches64KibApartUntilReset) {
  const CoreConfig config;
  const StartState start;
  Predictor predictor(config);
  const auto jump = [](Address pc) { return Branch{pc, pc + 2, 0, BranchKind::kIndirectJump}; };
  predictor.reset(start);
  predictor.train(jump(0x1'0000), {}, 777);
  EXPECT_EQ(predictor.predict(jump(0x2'0000), {}).target, 777);
  EXPECT_EQ(predictor.predict(jump(0x1'1000), {}).target, 0x1'1002);
  predictor.reset(start);
  EXPECT_EQ(predictor.predict(jump(0x1'0000), {}).target, 0x1'0002);
}

TEST(ReturnStack, GivesStaleAddressesAfterAnOverflow) {
  ReturnStack stack;
  for (Address address = 1; address <= 17; ++address) stack.push(address);
  for (Address address = 17; address > 1; --address, stack.pop()) EXPECT_EQ(stack.top(), address);
  EXPECT_EQ(stack.top(), 17);
}

TEST(Calendar, GivesEachOperationInItsCycleAndTheOldestFirst) {
  Random random(4);
  Calendar calendar;
  std::set<std::pair<Cycle, uint64_t>> expected;
  for (Cycle now = 0, operation = 1; operation < 5000;) {
    for (int i = random.between(1, 3); i--; ++operation) {
      const Cycle cycle = now + random.pick({1, 1, 2, 5, 63, 64, 200, 255});
      calendar.add(operation ^ 3, cycle, now);
      expected.emplace(cycle, operation ^ 3);
    }
    ASSERT_EQ(now = calendar.next_after(now), expected.begin()->first);
    calendar.take(now, [&](uint64_t taken) {
      ASSERT_EQ(*expected.begin(), std::pair(now, taken));
      expected.erase(expected.begin());
    });
  }
}

TEST(Units, AreFreeAsSoonAsAnyOneIs) {
  Random random(6);
  Units units({3, 1});
  std::multiset<Cycle> free_at{0, 0, 0};
  for (int trial = 0; trial < 1000; ++trial) {
    ASSERT_EQ(units.free_at(), *free_at.begin());
    const Cycle until = units.free_at() + random.pick({1, 1, 1, 16});
    units.take(until);
    free_at.erase(free_at.begin()), free_at.insert(until);
  }
}

// The reference: each byte comes from the youngest store to it that has executed.
TEST(StoreQueue, GivesALoadTheBytesOfTheStoresThatHaveExecuted) {
  constexpr Cycle kNow = 10;
  Random random(2);
  const auto any_range = [&] {
    const Address begin = random.below(16);
    return Range{begin, begin + random.pick({1, 2, 4, 8, 16, 32, 64})};
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Memory memory;
    memory.set_areas({Memory::Area::zeroed({{0, kPageSize}, true})});
    StoreQueue queue(8);
    Bytes visible(80);
    for (uint8_t number = 0; number < 4; ++number) {
      Store& store = queue.push();
      store.executed = random.pick({kNow, kNow + 1});
      queue.forget_parts(queue.tail() - 1);
      queue.add_part(queue.tail() - 1, any_range(), memory);
      const Bytes value(store.range.size(), number + 1);
      memory.overwrite(store.range.begin, value);
      if (store.executed <= kNow) std::ranges::copy(value, &visible[store.range.begin]);
    }
    const Range load = any_range();
    const Bytes expected(visible.begin() + load.begin, visible.begin() + load.end);
    Store::Value stale;
    const bool bypasses = queue.stale_value(queue.tail(), load, kNow, memory, stale);
    ASSERT_EQ(bypasses, expected != memory.read(load));
    ASSERT_TRUE(!bypasses || std::equal(expected.begin(), expected.end(), stale.begin()));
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

TEST(Observers, PageFaultsComeInProgramOrder) {
  const auto digest = [](std::vector<std::pair<uint64_t, Address>> accesses) {
    Recorder recorder;
    recorder.start(ObserverKind::named("pages"), {});
    for (const auto& [number, page] : accesses) {
      recorder.number(number);
      recorder.record(kTranslateData, page, 0);
    }
    return recorder.finish(0).digest;
  };
  EXPECT_EQ(digest({{1, 0x1000}, {2, 0x2000}}), digest({{2, 0x2000}, {1, 0x1000}}));
  EXPECT_NE(digest({{1, 0x1000}, {2, 0x2000}}), digest({{1, 0x2000}, {2, 0x1000}}));
}

TEST(Observers, SeeOnlyWhatTheirAttackerDoes) {
  const auto of_addresses = [](Event::Kind kind, Level level = {}) {
    return observers_of({{kind, level, 0x1000}}, {{kind, level, 0x2000}});
  };
  EXPECT_EQ(of_addresses(kLoad), "full lines");
  EXPECT_EQ(of_addresses(kTranslateData), "full tlbs pages");
  EXPECT_EQ(of_addresses(kFill, Level::kL1d), "full l1d caches caches+time");
  EXPECT_EQ(of_addresses(kFill, Level::kL1i), "full l1i");
  EXPECT_EQ(of_addresses(kHolds), "full caches caches+time");
  EXPECT_EQ(of_addresses(kBtuHit), "full");
  EXPECT_EQ(observers_of({{kLoad, {}, 64, 1}}, {{kLoad, {}, 64, 2}}), "full caches+time time");
  EXPECT_EQ(observers_of({{kFill, {}, 64}, {kEvict, {}, 64}}, {{kPredict}}), "full");
  EXPECT_EQ(observers_of({{kLoad, {}, 64, 1, 0x111}}, {{kLoad, {}, 64, 1, 0x222}}), "");
}

}  // namespace
}  // namespace seqct
