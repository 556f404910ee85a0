#include "hardware/backend/delay.h"

#include <algorithm>

namespace seqct {
namespace {

using enum Resource;
using Stage = Cycle Passage::*;

constexpr Stage kStages[] = {&Passage::fetched, &Passage::dispatched, &Passage::issued,
                             &Passage::completed, &Passage::left};

struct Difference {
  Cycle cycle = kNever;
  Stage stage = nullptr;
  Passage late;
};

// The earliest, among the instructions that committed or among those that did not.
Difference first_difference(const std::array<std::vector<Passage>, 2>& runs, bool committed) {
  std::array<std::vector<Passage>, 2> chosen;
  for (int side : {0, 1}) {
    std::ranges::copy_if(runs[side], std::back_inserter(chosen[side]), [&](const Passage& each) {
      return each.committed == committed &&
             (committed || each.speculation.source != Source::kSequential);
    });
    std::ranges::stable_sort(chosen[side], {}, &Passage::fetched);
  }
  Difference first;
  for (size_t i = 0; i < std::min(chosen[0].size(), chosen[1].size()); ++i) {
    const Passage &a = chosen[0][i], &b = chosen[1][i];
    if (a.pc != b.pc) {
      const Passage& sooner = a.fetched < b.fetched ? a : b;
      return sooner.fetched < first.cycle ? Difference{sooner.fetched, kStages[0], sooner} : first;
    }
    const Stage* stage =
        std::ranges::find_if(kStages, [&](Stage each) { return a.*each != b.*each; });
    if (stage == std::end(kStages) || std::min(a.**stage, b.**stage) >= first.cycle) continue;
    first = {std::min(a.**stage, b.**stage), *stage, a.**stage > b.**stage ? a : b};
  }
  return first;
}

bool wrong_path_filled_rob(const std::vector<Passage>& run) {
  return std::ranges::any_of(
      run, [](const Passage& each) { return !each.committed && each.held_at_dispatch == kRob; });
}

Resource resource_of(const Difference& difference) {
  const Passage& late = difference.late;
  if (difference.stage == &Passage::fetched) {
    return late.held_at_dispatch == kSquash ? kSquash : kInstructionCache;
  }
  if (difference.stage == &Passage::dispatched) {
    return late.held_at_dispatch == kNone ? kRob : late.held_at_dispatch;
  }
  if (late.held_at_issue == kMshr || late.held_at_issue == kDivider) return late.held_at_issue;
  return difference.stage == &Passage::issued ? kPort : kDataCache;
}

}  // namespace

std::optional<Delay> first_delay(const std::array<std::vector<Passage>, 2>& runs) {
  const Difference right = first_difference(runs, true), wrong = first_difference(runs, false);
  if (!right.stage) return std::nullopt;
  Delay delay{right.late.pc, resource_of(right)};
  if (wrong.stage && wrong.cycle <= right.cycle) delay.cause = wrong.late;
  // A full ROB keeps a wrong path from bringing in what the right path is going to need.
  if ((delay.resource == kDataCache || delay.resource == kInstructionCache) &&
      wrong_path_filled_rob(runs[0]) != wrong_path_filled_rob(runs[1])) {
    delay.resource = kRob;
  }
  return delay;
}

}  // namespace seqct
