// The calls that a run is inside of.
#pragma once

#include "machine/step.h"

namespace seqct {

class CallStack {
 public:
  void clear() { frames_.clear(); }

  // Frames end where the stack is cut back, so that a `longjmp` leaves none behind.
  void step(const Step& step) {
    const Branch& branch = step.instruction.branch;
    if (!branch.is_call() && branch.kind != BranchKind::kReturn) return;
    for (const Access& access : step.accesses) {
      if (access.writes != branch.is_call()) continue;
      while (!frames_.empty() && frames_.back().slot <= access.address) frames_.pop_back();
      if (branch.is_call()) frames_.push_back({branch.pc, access.address});
    }
  }

  // The latest first.
  std::vector<Address> callers() const {
    std::vector<Address> calls;
    for (auto frame = frames_.rbegin(); frame != frames_.rend() && calls.size() < kMost; ++frame) {
      calls.push_back(frame->call);
    }
    return calls;
  }

 private:
  static constexpr size_t kMost = 16;

  struct Frame {
    Address call;
    Address slot;  // Of its return address.
  };

  std::vector<Frame> frames_;
};

}  // namespace seqct
