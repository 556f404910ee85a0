#include "harness/leakage/possibilities.h"

#include <gtest/gtest.h>

#include <cmath>

#include "machine/random.h"

namespace seqct::leakage {
namespace {

using Program = std::vector<Choice>;

PerAttacker<double> bounded(const Geometry& geometry, const Program& program) {
  Possibilities possibilities(geometry);
  for (const Choice& choice : program) possibilities.touch_line(choice);
  return possibilities.bits();
}

// Runs every combination of choices on the concrete cache.
PerAttacker<double> enumerated(const Geometry& geometry, const Program& program) {
  PerAttacker<std::set<uint64_t>> seen;
  Attackers attackers(geometry);
  for (uint64_t number = 0;; ++number) {
    attackers.start();
    uint64_t rest = number;
    for (const Choice& choice : program) {
      const size_t count = choice.units.size() + choice.optional;
      const size_t picked = std::exchange(rest, rest / count) % count;
      attackers.execute({0, 1});
      if (picked == choice.units.size()) continue;
      attackers.access({choice.units[picked], choice.units[picked] + 1});
    }
    if (rest) break;
    for (int i = 0; i < kAttackerCount; ++i) seen[i].insert(attackers.digests()[i]);
  }
  PerAttacker<double> bits;
  for (int i = 0; i < kAttackerCount; ++i) bits[i] = std::log2(seen[i].size());
  return bits;
}

TEST(Possibilities, NeverFallBelowAnExhaustiveCount) {
  Random random(1);
  for (int trial = 0; trial < 4000; ++trial) {
    const Geometry geometry{random.pick({1u, 2u, 4u}), random.pick({1u, 2u, 3u, 4u})};
    const int lines = random.between(2, 10);
    Program program;
    double choices = 0;
    for (int length = random.between(1, 16); length--;) {
      const bool varies = choices < 5 && random.percent(40);
      std::set<Address> units;
      for (int n = varies ? random.between(1, 4) : 1; n--;) units.insert(64 * random.below(lines));
      program.push_back({{units.begin(), units.end()}, varies && random.percent(20)});
      choices += program.back().bits();
    }
    const auto upper = bounded(geometry, program), exact = enumerated(geometry, program);
    for (Attacker each : {kAcc, kAccd, kTrace, kTime}) {
      ASSERT_GE(upper[each] + 1e-9, exact[each]) << "trial " << trial << ", attacker " << +each;
    }
  }
}

TEST(Possibilities, APreloadedTableShowsNothing) {
  const Choice lookup{{0, 64, 128}};
  EXPECT_EQ(bounded({}, {{{0}}, {{64}}, {{128}}, lookup, lookup}), PerAttacker<double>{});
}

TEST(Possibilities, ALineMissesOnlyOnceWhileItsSetHasRoom) {
  // The first lookup misses. Of the other 99, at most two do: fewer than 100 * 100 traces.
  const auto bits = bounded({}, Program(100, {{0, 64}}));
  EXPECT_LE(bits[kTrace], 2 * std::log2(100));
  EXPECT_LE(bits[kTime], std::log2(3));
}

TEST(Possibilities, LaterAccessesEvictTheEvidence) {
  const auto bits = bounded({.sets = 1, .ways = 2}, {{{0, 64}}, {{128}}, {{192}}});
  EXPECT_EQ(bits[kAcc], 0);
  EXPECT_EQ(bits[kAccd], 0);
}

TEST(Attackers, AccdCannotTellLinesOfOneSetApart) {
  const auto bits = enumerated({}, {{{0, 4096, 8192, 12288}}});
  EXPECT_EQ(bits, (PerAttacker<double>{2, 0, 0, 0, 2}));
}

}  // namespace
}  // namespace seqct::leakage
