#include "hardware/backend/wire.h"

#include <gtest/gtest.h>

namespace seqct {
namespace {

using nlohmann::json;

// `valid` with the value at `pointer` replaced must be refused for `cause`.
template <typename T>
void expect_refusal(const T& valid, const char* pointer, const json& value, const char* cause) {
  json message = valid;
  EXPECT_EQ(pack(unpack<T>(pack(message))), pack(valid));
  message[json::json_pointer(pointer)] = value;
  try {
    unpack<T>(pack(message));
    ADD_FAILURE() << pointer << " may be " << value;
  } catch (const std::invalid_argument& error) {
    EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
  }
}

TEST(Wire, RefusesADamagedProgram) {
  const Program program{.regions = {{{0x1000, 0x2000}}, {{0x2000, 0x3000}}},
                        .contents = {{0x1fff, {1, 2}}},
                        .slots = {{0x2ff8, 8}, {kRax, 8, Secrecy::kPublic, true}},
                        .crypto = {{1, 2}, {2, 3}}};
  expect_refusal(program, "/regions/1/range/end", 0x3001, "whole user pages");
  expect_refusal(program, "/regions/1/range/end", 0x1000, "whole user pages");
  expect_refusal(program, "/regions/1/range/end", uint64_t{1} << 40, "8 GiB");
  expect_refusal(program, "/regions/1/range/begin", 0x1000, "overlap");
  expect_refusal(program, "/regions", std::vector(513, program.regions[0]), "512 regions");
  expect_refusal(program, "/contents/0/address", 0x2fff, "contents outside");
  expect_refusal(program, "/slots/0/size", 9, "input outside");
  expect_refusal(program, "/slots/0/size", 0, "empty input");
  expect_refusal(program, "/slots/1/address", 33, "no register");
  expect_refusal(program, "/slots/1/size", 16, "no register");
  expect_refusal(program, "/heap/brk/begin", 0x2000, "heap outside");
  expect_refusal(program, "/crypto/1/begin", 0, "out of order");
}

TEST(Wire, RefusesDamagedTraces) {
  const TraceSet traces{{{1, Hint::Mark::kTraced, 0, {{{2, 1}}, {{0, 1, 1}}}}, {2}}};
  expect_refusal(traces, "/hints/1/pc", 1, "damaged");
  expect_refusal(traces, "/hints/1/mark", 3, "damaged");
  expect_refusal(traces, "/hints/1/offset", 2048, "damaged");
  expect_refusal(traces, "/hints/0/trace/elements/0/pattern_index", 1, "damaged");
}

TEST(Wire, RefusesAValueThatItWouldHaveToChange) {
  expect_refusal(Slot{}, "/size", uint64_t{1} << 32, "size");
  expect_refusal(Slot{}, "/size", 1.5, "size");
  expect_refusal(Slot{}, "/secrecy", "Public", "secrecy");
  expect_refusal(Slot{}, "/address", "0x10", "must be number");
  expect_refusal(Region{}, "/range", 7, "damaged");
}

TEST(Wire, RefusesEndlessNesting) {
  constexpr uint8_t kListOfOne = 0x91;
  EXPECT_THROW(unpack<Program>(Bytes(1 << 20, kListOfOne)), std::invalid_argument);
}

}  // namespace
}  // namespace seqct
