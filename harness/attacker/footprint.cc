#include "harness/attacker/footprint.h"

#include <tsl/robin_map.h>

#include <map>

#include "contracts/inputs.h"

namespace seqct {
namespace {

constexpr uint64_t kInstructions = 2'000'000;
constexpr int kFewestPairs = 3;
constexpr int kMostPairs = 128;

struct Side {
  uint64_t executions = 0;
  uint64_t lines_digest = 0;
};

struct Site {
  Range code;
  std::map<Address, Range> data;  // By line.
  std::array<Side, 2> sides;
  bool code_varies = false;
  bool data_varies = false;
};

class Census : public Driver {
 public:
  Outcome run(Machine& machine, const Input& input, int side) {
    side_ = side;
    return machine.run(input, *this);
  }

  void compare_sides() {
    for (auto entry = sites_.begin(); entry != sites_.end(); ++entry) {
      Site& site = entry.value();
      site.code_varies |= site.sides[0].executions != site.sides[1].executions;
      site.data_varies |= site.sides[0].lines_digest != site.sides[1].lines_digest;
      site.sides = {};
    }
  }

  std::vector<Touched> touched(const std::vector<Address>& suspects) const {
    std::vector<Touched> result;
    for (const auto& [pc, site] : sites_) {
      if (site.code_varies) result.push_back({pc, site.code, true});
      if (!site.data_varies && !std::ranges::count(suspects, pc)) continue;
      for (const auto& [line, range] : site.data) result.push_back({pc, range, false});
    }
    return result;
  }

 private:
  void step(const Step& step) override {
    Site& site = sites_[step.instruction.pc()];
    site.code = {step.instruction.pc(), step.instruction.next()};
    Side& side = site.sides[side_];
    ++side.executions;
    for (const Access& access : step.accesses) {
      const auto [begin, end] = access.range();
      for (Address line = line_of(begin); line < end; line += kLineSize) {
        side.lines_digest = combine(side.lines_digest, line);
        const Range part{std::max(begin, line), std::min(end, line + kLineSize)};
        Range& known = site.data.try_emplace(line, part).first->second;
        known = {std::min(known.begin, part.begin), std::max(known.end, part.end)};
      }
    }
  }

  tsl::robin_map<Address, Site> sites_;
  int side_ = 0;
};

}  // namespace

Footprint footprint(Tester& tester, Program program, const std::vector<Address>& suspects,
                    uint64_t seed) {
  tester.load(std::move(program));
  const Input original = input_in_memory(tester.machine());
  Random random(seed);
  Census census;
  uint64_t instructions = 0;
  for (int pair = 0; pair < kFewestPairs || (pair < kMostPairs && instructions < kInstructions);
       ++pair) {
    // The program's own values, and the extreme secrets, reach cases that random ones do not.
    Input first = pair == 0 ? original : random_input(tester.program(), random);
    if (pair == 1 || pair == 2) fill_secrets(tester.program(), pair == 1 ? 0 : 0xff, first);
    const std::array inputs{first, boost(tester.program(), first, {}, 0, random)};
    for (int side : {0, 1}) {
      const Outcome outcome = census.run(tester.machine(), inputs[side], side);
      if (!outcome.ending.finished()) {
        return {census.touched(suspects), tester.problem_with(outcome)};
      }
      instructions += outcome.instructions;
    }
    census.compare_sides();
  }
  return {census.touched(suspects)};
}

}  // namespace seqct
