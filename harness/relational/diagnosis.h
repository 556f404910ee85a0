// A pair's two runs, side by side, for `replay --diff` and for Konata's logs.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

struct Listed {
  Address pc;
  std::string text;
};

struct SideBySide {
  // What the full observer sees around the first difference, which is at `parted_at`.
  std::array<std::vector<Event>, 2> events;
  size_t parted_at = 0;
  bool differs = false;
  std::array<Cycle, 2> cycles{};
  // The whole of a short run, and of a long one the part around that difference.
  std::array<std::vector<Passage>, 2> passages;
  std::vector<Listed> listing;  // Of every instruction that those name.
};

SideBySide side_by_side(Tester& tester, const Finding& finding);

}  // namespace seqct
