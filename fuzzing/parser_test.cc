// Needs no AFL++: each parser gets its seed, seeded damage to it, and what AFL++ once found.
#include "fuzzing/parser.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "machine/random.h"

namespace seqct::fuzzing {
namespace {

using Fuzzed = testing::TestWithParam<Parser>;

TEST_P(Fuzzed, AcceptsItsSeed) { EXPECT_TRUE(GetParam().accepts(GetParam().seed())); }

TEST_P(Fuzzed, SurvivesDamage) {
  const Bytes seed = GetParam().seed();
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    Bytes data = seed;
    for (int n = random.between(1, 3); n; --n) data[random.below(data.size())] = random.next();
    EXPECT_NO_THROW(GetParam().accepts(data)) << "in round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(, Fuzzed, testing::ValuesIn(Parser::all().begin(), Parser::all().end()),
                         [](const auto& each) { return std::string(each.param.name); });

TEST(Found, InputsAreSurvived) {
  int tried = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("fuzzing/found")) {
    for (const Parser& parser : Parser::all()) {
      if (entry.path().parent_path().filename() != parser.name) continue;
      std::ifstream file(entry.path(), std::ios::binary);
      EXPECT_NO_THROW(parser.accepts(Bytes(std::istreambuf_iterator<char>(file), {}))) << entry;
      ++tried;
    }
  }
  EXPECT_GT(tried, 0);
}

}  // namespace
}  // namespace seqct::fuzzing
