#include "attacks/cache/shared_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "machine/random.h"

namespace seqct {
namespace {

constexpr Level kPrivate{32 << 10, 8, 40}, kLast{2 << 20, 16, 100};
constexpr Range kTable{0x40'0000, 0x40'0400};

auto delays(std::string_view sharing, const std::vector<std::vector<Address>>& windows,
            uint64_t noise) {
  std::vector<Address> watched;
  for (Address line = kTable.begin; line < kTable.end; line += kLineSize) watched.push_back(line);
  return prime_and_probe(Sharing::named(sharing), kPrivate, kLast, watched, windows,
                         {{kTable}, noise, 1});
}

TEST(SharedCache, WithoutNoiseTheAttackerSeesExactlyTheVictimsLines) {
  Random random(1);
  for (const Sharing& sharing : Sharing::all()) {
    std::vector<std::vector<Address>> windows(100);
    std::vector<std::vector<Cycle>> expected;
    for (auto& window : windows) {
      auto& row = expected.emplace_back(16);
      for (int count = random.between(0, 20); count--;) {
        const Address offset = random.below(kTable.size());
        window.push_back(kTable.begin + offset);
        row[offset / kLineSize] = sharing.attacker_on_victims_core ? 40 : 100;
      }
    }
    EXPECT_EQ(delays(sharing.name, windows, 0), expected) << sharing.name;
  }
}

TEST(SharedCache, AnotherLineOfTheSameSetLooksTheSame) {
  EXPECT_EQ(delays("inclusive", {{kTable.begin + (128 << 10)}}, 0)[0][0], 100);
}

TEST(SharedCache, NoiseMissesALineAsOftenAsThePapersModelSays) {
  for (int noise : {1, 5, 32, 60}) {
    double quiet = 0;
    for (const auto& row : delays("inclusive", std::vector<std::vector<Address>>(1000), noise)) {
      quiet += std::ranges::count(row, 0) / 16'000.0;
    }
    EXPECT_NEAR(quiet, std::pow(15.0 / 16, noise), 0.01);
  }
}

TEST(SharedCache, NoiseThatHitsInItsOwnCacheNeverReachesANonInclusiveLlc) {
  const auto rows = delays("non-inclusive", {{}, {}}, 467);
  EXPECT_EQ(rows[0], std::vector<Cycle>(16, 100));
  EXPECT_EQ(rows[1], std::vector<Cycle>(16, 0));
}

}  // namespace
}  // namespace seqct
