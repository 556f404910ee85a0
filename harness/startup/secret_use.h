// Whether the fresh values of a program's secrets reach its sequential path.
#pragma once

#include <tsl/robin_map.h>

#include <map>

#include "machine/machine.h"

namespace seqct {

// Of a secret slot, or of all that one mark inside the entry function makes secret.
struct SecretUse {
  Range range;
  std::vector<Range> unread;  // The parts whose fresh value no run loaded.
  bool read_back = false;     // A run overwrote a byte before loading it, and loaded it then.
  bool bystander = false;
};

class UseWatcher {
 public:
  explicit UseWatcher(const Machine& machine);

  // Before each run.
  void start();
  // `observed` is false between calls, where a load is no use.
  void step(const Step& step, bool observed) {
    const auto is_near = [&](const Access& access) {
      return near_[access.address / kLineSize % near_.size()] || access.size > kLineSize;
    };
    if (mark_ || step.instruction.is_mark() || fills_taken_ < machine_.fills().size() ||
        std::ranges::any_of(step.accesses, is_near)) {
      follow(step, observed);
    }
  }
  std::vector<SecretUse> uses() const;

 private:
  struct Secret {
    SecretUse use;
    std::vector<bool> read;
  };
  struct Byte {
    enum class State : uint8_t { kOther, kFresh, kOverwritten } state = State::kOther;
    uint32_t secret = 0, offset = 0;
  };

  void follow(const Step& step, bool observed);
  void take(const Fill& fill);
  void refresh(size_t secret, Range range);
  void overwrite(Range range);
  template <typename Visit>
  void for_each_byte(Range range, Visit visit);

  const Machine& machine_;
  std::vector<Secret> secrets_;  // The slots come first.
  size_t slots_ = 0;
  std::map<Address, size_t> marks_;  // By the mark's address, into `secrets_`.
  const Instruction* mark_ = nullptr;
  size_t fills_taken_ = 0;
  tsl::robin_map<Address, uint32_t, Scramble> line_index_;
  std::vector<std::array<Byte, kLineSize>> lines_;
  // By a line's number: whether it, or the next, may be among those.
  std::array<bool, 4096> near_{};
};

}  // namespace seqct
