// A circular return stack buffer. Overflow overwrites the oldest entry, and underflow brings back
// stale ones.
#pragma once

#include <array>

#include "machine/types.h"

namespace seqct {

class ReturnStack {
 public:
  static constexpr size_t kEntries = 16;

  // Enough to take back one push or pop.
  struct Mark {
    size_t top;
    Address above;
  };

  Mark mark() const { return {top_, entries_[(top_ + 1) % kEntries]}; }
  void restore(Mark mark) { top_ = mark.top, entries_[(top_ + 1) % kEntries] = mark.above; }
  void push(Address address) { entries_[++top_ % kEntries] = address; }
  void pop() { --top_; }
  // 0 if nothing was ever pushed there. The BTB then predicts the return.
  Address top() const { return entries_[top_ % kEntries]; }

 private:
  std::array<Address, kEntries> entries_{};
  size_t top_ = 0;
};

}  // namespace seqct
