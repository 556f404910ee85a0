// Finds an input on which some value of a run lands where it is wanted. It only probes, so it needs
// no instruction's semantics, and every answer has been tried.
#pragma once

#include <functional>

#include "contracts/taint.h"

namespace seqct {

// Some bytes of an Input.
struct Field {
  Bytes Input::* buffer;
  size_t offset;
  size_t size;

  std::span<uint8_t> in(Input& input) const {
    return std::span(input.*buffer).subspan(offset, size);
  }
};

// The words of `secrecy` behind `labels`, in the run that `machine` and `taint` have just made.
std::vector<Field> fields_behind(Labels labels, Secrecy secrecy, const Taint& taint,
                                 const Machine& machine);

// `input`, holding what the run that `machine` has just made on it drew, so that it can be changed.
Input with_draws(Input input, Secrecy secrecy, const Machine& machine);

// The `count` values from `first` on.
struct Goal {
  uint64_t first;
  uint64_t count = 1;
};

class Solver {
 public:
  // Empty if the run does not get there, or the budget is spent.
  using Measure = std::function<std::optional<uint64_t>(const Input&)>;

  // The value has `bytes` bytes. No input leaves the bounds of `program`.
  Solver(const Program& program, Input base, std::vector<Field> fields, int bytes, Measure measure);

  std::optional<uint64_t> start() const { return start_; }
  // In order of cost. The first takes the value for a multiple of one integer, plus a constant.
  std::optional<Input> affine(Goal goal);
  // For a sum, or an exclusive or, of what each bit of the input contributes.
  std::optional<Input> by_bits(Goal goal);
  // Climbs towards the goal, trying each value of each byte.
  std::optional<Input> by_bytes(Goal goal);
  // An input for each value that changing one byte can give.
  std::vector<Input> variants();

 private:
  struct Probe {
    Field byte;
    int bit;
    uint64_t value;
  };

  std::optional<uint64_t> measure(Input& input) const;
  bool meets(std::optional<uint64_t> value, Goal goal) const;
  std::optional<Input> verified(Input input, Goal goal) const;
  int64_t as_signed(uint64_t value) const;
  const std::vector<Probe>& probes();
  std::vector<Field> bytes_that_matter();
  Input by_sum(uint64_t wanted);
  Input by_exclusive_or(uint64_t wanted);

  const Program& program_;
  Input base_;
  const std::vector<Field> fields_;
  const uint64_t mask_;
  const Measure measure_;
  std::optional<uint64_t> start_;
  std::optional<std::vector<Probe>> probes_;  // Each bit whose flip changes the value.
};

}  // namespace seqct
