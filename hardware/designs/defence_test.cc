#include <gtest/gtest.h>

#include "hardware/defence/frontend.h"
#include "hardware/traces/kmers.h"
#include "machine/random.h"

namespace seqct {
namespace {

using enum Steering::By;

constexpr Cycle kLatency = 20;

struct Port : BtuPort {
  Cycle access_traces(Address, Cycle now) override { return now + kLatency; }
  void note(Activity, Address, Cycle) override {}
};

Hint traced(Address pc, const std::vector<Address>& targets) {
  Outcomes outcomes;
  for (Address target : targets) outcomes.add(target);
  return {pc, Hint::Mark::kTraced, 0, compress(pc, outcomes).value()};
}

// The reference: a branch's nth surviving lookup gets its nth recorded outcome.
TEST(Btu, ReplaysTheRecordedOutcomesThroughSquashesEvictionsAndFlushes) {
  Random random(1);
  for (BtuConfig shape : {BtuConfig{1, 1}, {2, 2}, {4, 1}, {6, 2}, {16, 16}}) {
    std::vector<std::vector<Address>> recorded(20);
    TraceSet traces;
    for (std::vector<Address>& targets : recorded) {
      const Address pc = 0x1000 + 7 * traces.hints.size();
      targets.resize(random.pick({1, 3, 20, 300}));
      for (Address& target : targets) target = pc + random.pick({2, 2, -30, 0x9000});
      traces.hints.push_back(traced(pc, targets));
    }
    Port port;
    Btu btu(shape, port);
    btu.reset(traces);
    std::vector<size_t> position(recorded.size());
    std::deque<std::pair<Sequence, size_t>> in_flight;
    for (Sequence now = 1; now < 40'000; ++now) {
      const int roll = random.between(0, 99);
      if (roll < 85 || in_flight.empty()) {
        const size_t branch = random.below(random.pick({2, 20}));
        ASSERT_EQ(btu.look_up(traces.hints[branch], now, now).target,
                  recorded[branch][position[branch]++ % recorded[branch].size()]);
        in_flight.emplace_back(now, branch);
      } else if (const Sequence chosen = random.pick(in_flight).first; roll < 93) {
        btu.commit(chosen, now);
        std::erase_if(in_flight, [&](auto lookup) { return lookup.first <= chosen; });
      } else if (roll < 99) {
        btu.squash_after(chosen - 1);
        for (; !in_flight.empty() && in_flight.back().first >= chosen; in_flight.pop_back()) {
          --position[in_flight.back().second];
        }
      } else {
        btu.flush(now);
      }
    }
  }
}

// The misses among lookups of branches at these addresses.
uint64_t misses_of(BtuConfig shape, std::initializer_list<Address> lookups) {
  TraceSet traces;
  for (Address pc = 0; pc < 4; ++pc) traces.hints.push_back(traced(pc, {8, 9}));
  Port port;
  Btu btu(shape, port);
  btu.reset(traces);
  for (Sequence sequence = 0; Address pc : lookups) btu.look_up(traces.hints[pc], ++sequence, 0);
  return btu.counters().misses;
}

TEST(Btu, EvictsTheLeastRecentlyUsedBranch) {
  EXPECT_EQ(misses_of({2, 2}, {0, 1, 0, 2, 0}), 3);
  EXPECT_EQ(misses_of({2, 2}, {0, 1, 0, 2, 1}), 4);
}

TEST(Btu, HasConflictsWhenDirectMapped) {
  EXPECT_EQ(misses_of({2, 1}, {0, 2, 0, 2}), 4);
  EXPECT_EQ(misses_of({2, 1}, {0, 1, 0, 1}), 2);
}

TEST(Btu, WaitsForMemoryOnlyOnAMiss) {
  const TraceSet traces{{traced(0, {8, 9})}};
  Port port;
  Btu btu({}, port);
  btu.reset(traces);
  EXPECT_EQ(btu.look_up(traces.hints[0], 1, 100).ready, 100 + kLatency);
  EXPECT_EQ(btu.look_up(traces.hints[0], 2, 200).ready, 200);
}

TEST(Btu, RunsOutOfALongTraceSixteenElementsAfterTheLastCommit) {
  const TraceSet traces{{{0, Hint::Mark::kTraced, 0, {{{8, 1}}, {40, TraceElement{0, 1, 1}}}}}};
  Port port;
  Btu btu({}, port);
  btu.reset(traces);
  for (Sequence i = 1; i <= 17; ++i) {
    EXPECT_EQ(btu.look_up(traces.hints[0], i, 0).ready == kNever, i == 17);
  }
  btu.commit(2, 500);
  EXPECT_EQ(btu.look_up(traces.hints[0], 18, 500).ready, 500 + kLatency);
}

TEST(Btu, RejectsAShapeThatCannotBeBuilt) {
  Port port;
  for (BtuConfig shape : {BtuConfig{0, 1}, {16, 0}, {16, 3}, {4, 8}}) {
    EXPECT_THROW(Btu(shape, port), std::invalid_argument);
  }
}

constexpr Branch conditional(Address pc) { return {pc, pc + 2, pc + 50, BranchKind::kConditional}; }

class FrontendRules : public testing::Test {
 protected:
  static constexpr Range kCrypto[] = {{100, 200}, {300, 400}};
  static constexpr Branch kOutside = conditional(10), kSingle = conditional(100),
                          kLoop = conditional(110), kGuarded = conditional(120),
                          kUnknown = conditional(130);

  void use(std::string_view design) { frontend_.reset(Design::named(design), kCrypto, traces_); }
  Steering steer(const Branch& branch) { return frontend_.steer(branch, ++sequence_, 0); }
  void execute(const Branch& branch, Address target) {
    const Steering steering = steer(branch);
    frontend_.resolve(branch, sequence_, steering, target);
  }

  const TraceSet traces_{{{100, Hint::Mark::kSingleTarget, 50},
                          traced(110, {160, 112}),
                          {.pc = 120, .guarded = true, .profiled_targets = {122}}}};
  Port port_;
  Frontend frontend_{std::make_unique<Btu>(BtuConfig{}, port_)};
  Sequence sequence_ = 0;
};

TEST_F(FrontendRules, FollowTheDesign) {
  const struct {
    const char* design;
    Steering::By outside, traced, unknown;
    bool gate, bypass;
  } rows[] = {{"baseline", kPredictor, kPredictor, kPredictor, false, true},
              {"stall", kExecution, kExecution, kExecution, false, false},
              {"cassandra", kPredictor, kTrace, kExecution, true, true},
              {"cassandra+stl", kPredictor, kTrace, kExecution, true, false},
              {"cassandra-ungated", kPredictor, kTrace, kExecution, false, false},
              {"cassandra-strict", kExecution, kTrace, kExecution, true, false}};
  for (const auto& row : rows) {
    SCOPED_TRACE(row.design);
    use(row.design);
    EXPECT_EQ(steer(kOutside).by, row.outside);
    EXPECT_EQ(steer(kLoop).by, row.traced);
    EXPECT_EQ(steer(kUnknown).by, row.unknown);
    EXPECT_EQ(frontend_.gates(BranchKind::kNone), row.gate);
    EXPECT_EQ(frontend_.may_bypass({Instruction{}}), row.bypass);
  }
}

TEST_F(FrontendRules, KnowTheBoundsOfCryptoCode) {
  use("cassandra");
  Random random(2);
  for (int trial = 0; trial < 5000; ++trial) {
    const Address pc = random.below(500);
    ASSERT_EQ(frontend_.is_crypto(pc), pc / 100 % 2 == 1) << pc;
  }
}

TEST_F(FrontendRules, KeepCallsIntoCryptoCodeOffTheRsb) {
  use("cassandra");
  EXPECT_FALSE(frontend_.pushes_return({.kind = BranchKind::kCall}, 100));
  EXPECT_TRUE(frontend_.pushes_return({.kind = BranchKind::kCall}, 200));
}

TEST_F(FrontendRules, StopReplayAfterAnUnprofiledEdgeUntilItIsSquashed) {
  use("cassandra+stl");
  execute(kGuarded, 122);
  EXPECT_EQ(steer(kSingle).target, 150);
  execute(kGuarded, 170);
  const Sequence left = sequence_;
  frontend_.squash_after(left);
  EXPECT_EQ(steer(kSingle).by, kExecution);
  frontend_.squash_after(left - 1);
  EXPECT_EQ(steer(kSingle).by, kTrace);
}

TEST_F(FrontendRules, CountAWrongReplayAndStopReplaying) {
  use("cassandra+stl");
  const Steering steering = steer(kLoop);
  frontend_.resolve(kLoop, sequence_, steering, 112);
  frontend_.commit(kLoop, sequence_, steering, 112, 0);
  EXPECT_EQ(frontend_.counters().replayed_wrongly, 1);
  EXPECT_EQ(frontend_.counters().first_replayed_wrongly, kLoop.pc);
  EXPECT_EQ(steer(kLoop).by, kExecution);
}

}  // namespace
}  // namespace seqct
