// The state that the generator's parts share while they write one program.
#pragma once

#include "harness/generator/generator.h"

#define M(name) ZYDIS_MNEMONIC_##name

namespace seqct {

// Each program leaves some families of statements out and favours others, which makes rare
// combinations dense in some programs (swarm testing, Groce et al.).
enum class Family : uint8_t { kInteger, kVector, kAtomic, kHint, kPressure, kVariableTime, kCount };

struct Writer {
  Features features;
  // Seeded again for each statement, so that changing one statement leaves the others alone.
  Random random{0};
  std::vector<Line> lines;  // Of the function being written.
  bool crypto = true;

  // These hold for the whole program.
  Isa level = Isa::kV1;  // Of the newest instructions that it may have.
  std::array<int, static_cast<size_t>(Family::kCount)> emphasis{};  // A factor on each weight.
  std::array<Address, 4> hot_offsets;  // Many accesses share them, so that loads meet stores.
  int percent_crossing = 0;            // Of accesses, those that cross into the next line.
  int percent_late = 0;                // Of computed addresses, those that take long to compute.

  std::optional<Gpr> counter;  // Of the innermost loop in this function,
  int count = 0;               // and its highest value.
  Range last_stored;
  bool chained = false;     // The source is always the latest result.
  bool reads_back = false;  // A load always overlaps `last_stored`.
  // The data register and the vector register written last, and which of them is the newer.
  Gpr latest = kRax;
  int latest_vector = 0;
  bool latest_is_vector = false;

  void add(Line line) {
    line.crypto = crypto;
    lines.push_back(line);
  }
  void emit(ZydisMnemonic mnemonic, std::initializer_list<Operand> operands = {},
            ZydisInstructionAttributes prefixes = 0) {
    add(encode(mnemonic, operands, prefixes));
  }
  Gpr result_in(Gpr data) {
    latest_is_vector = false;
    return latest = data;
  }
  int weight(int usual, Family family) const {
    return usual * emphasis[static_cast<size_t>(family)];
  }
};

// A row of `table`, with a chance in proportion to `weight_of(row)`.
template <typename Table, typename Weight>
const auto& pick_weighted(Random& random, const Table& table, Weight weight_of) {
  int total = 0;
  for (const auto& row : table) total += weight_of(row);
  int roll = random.between(0, total - 1);
  return *std::ranges::find_if(table,
                               [&](const auto& row) { return (roll -= weight_of(row)) < 0; });
}

// The instructions that test one condition of the flags.
struct Condition {
  ZydisMnemonic jump, move, set;
};

}  // namespace seqct
