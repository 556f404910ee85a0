#include "mitigations/ghost/noise.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>
#include <set>
#include <vector>

namespace {

constexpr uintptr_t kBase = 0x10000;

// Empty if this processor lacks the source.
std::vector<uint32_t> draw(uintptr_t base, size_t bytes, GT_Options options, size_t count) {
  GT_Noise* noise = nullptr;
  const int error = GT_noise_create(&noise, base, bytes, &options);
  EXPECT_TRUE(error == 0 || (error == -ENOTSUP && options.randomness == GT_RDRAND));
  std::vector<uint32_t> offsets;
  while (noise && offsets.size() < count) {
    const uint32_t* burst = GT_noise_next(noise);
    offsets.insert(offsets.end(), burst, burst + GT_BURST);
  }
  free(noise);
  return offsets;
}

class EverySource : public testing::TestWithParam<GT_Randomness> {};

TEST_P(EverySource, ReadsEachLineOfAnyRegionEquallyAndNothingOutsideIt) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const uintptr_t base = kBase + random() % 64;
    const size_t bytes = 1 + random() % (trial < 10 ? 70 : 3000);
    const size_t lines = (base + bytes - 1) / 64 - base / 64 + 1;
    const auto offsets = draw(base, bytes, {.randomness = GetParam()}, 400 * lines);
    if (offsets.empty()) GTEST_SKIP() << "no RDRAND";
    std::map<uintptr_t, int> reads;
    for (uint32_t offset : offsets) {
      ASSERT_LT(offset, bytes);
      ++reads[(base + offset) / 64];
    }
    ASSERT_EQ(reads.size(), lines);
    const double mean = 1.0 * offsets.size() / lines;
    for (const auto& [line, count] : reads) EXPECT_NEAR(count, mean, 8 * std::sqrt(mean));
  }
}

TEST_P(EverySource, DiffersFromThreadToThread) {
  const auto first = draw(kBase, 1024, {.randomness = GetParam()}, 1);
  if (first.empty()) GTEST_SKIP() << "no RDRAND";
  EXPECT_NE(first, draw(kBase, 1024, {.randomness = GetParam()}, 1));
}

INSTANTIATE_TEST_SUITE_P(Noise, EverySource,
                         testing::Values(GT_PRECOMPUTED, GT_RAND, GT_PCG, GT_RDRAND));

TEST(Noise, APrecomputedTableReadsEveryLineInAnyTwoShufflesWorth) {
  for (size_t lines : {1, 17, 64, 5000}) {
    const auto offsets = draw(kBase, 64 * lines, {}, 20000);
    for (size_t start = 0; start + 2 * lines <= offsets.size(); start += 3 * lines / 2) {
      ASSERT_EQ(std::set(&offsets[start], &offsets[start] + 2 * lines).size(), lines);
    }
  }
}

TEST(Noise, TheUsersNumbersDecideTheOrderButCannotLeaveALineOut) {
  const uint32_t zero[] = {0}, others[] = {7, 1, 9};
  const auto offsets = draw(kBase, 1024, {.numbers = zero, .number_count = 1}, 1);
  EXPECT_EQ(offsets, draw(kBase, 1024, {.numbers = zero, .number_count = 1}, 1));
  EXPECT_NE(offsets, draw(kBase, 1024, {.numbers = others, .number_count = 3}, 1));
  EXPECT_EQ(std::set(offsets.begin(), offsets.end()).size(), 16);
}

TEST(Noise, LeavesTheProgramsOwnRandAlone) {
  srand(5);
  const int expected = rand();
  srand(5);
  draw(kBase, 1024, {.randomness = GT_RAND}, 1);
  EXPECT_EQ(rand(), expected);
}

}  // namespace
