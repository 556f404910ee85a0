// Where secrets change the contract trace, the design still has to keep the rest of them. This
// finds partners that differ only in bits which leave the trace as it is.
#pragma once

#include "harness/relational/tester.h"

namespace seqct {

class Partners {
 public:
  // `budget` is in instructions, for all searches together.
  Partners(Tester& tester, uint64_t budget) : tester_(tester), budget_(budget) {}

  // Replaces the pair's second input. False if no bit was found that may differ.
  bool narrow(Pair& pair, Random& random);

 private:
  struct Bits {
    Bytes Input::* buffer;
    size_t begin, end;
  };

  bool flip(Bits bits, Input& partner, Random& random);

  Tester& tester_;
  uint64_t budget_;
  uint64_t digest_ = 0;
  std::optional<std::vector<Bits>> free_;  // Those that the first search found.
};

}  // namespace seqct
