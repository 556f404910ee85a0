// Follows, byte by byte, which parts of the input each value depends on.
#pragma once

#include <tsl/robin_map.h>

#include <array>
#include <new>
#include <vector>

#include "contracts/labels.h"
#include "contracts/secret_bits.h"
#include "machine/machine.h"

namespace seqct {

// The labels that one instruction shows.
struct Exposure {
  Labels branch = 0;
  Labels address = 0;
  Labels operands = 0;
  Labels loaded = 0;
  Labels computed = 0;  // Of all that it computes with, or that a system call is given.
  Labels code = 0;      // Of the instruction's own bytes.
  // For each memory operand, the bits of its address that can be secret.
  std::array<uint64_t, 2> secret_address_bits{};

  bool operator==(const Exposure&) const = default;
};

class Taint {
 public:
  struct Word {
    Address address;  // As in Slot.
    bool in_register;
    Labels label;
  };

  struct Sources {
    bool inputs = true;       // Or else only what `label` is told.
    bool randomness = false;  // Whether all that could be secret randomness is.
    // Inputs of this kind have a label for each word too, as Secrecy::kFree ones always do.
    std::optional<Secrecy> by_word;
    bool skips_stores = false;  // Whether `skip_last_store` may be called.
  };

  explicit Taint(const Machine& machine) : machine_(machine) {}

  void start(Sources sources);
  void start() { start(Sources{}); }
  // Call just before each instruction that executes.
  Exposure step(const Step& step) {
    const Instruction& instruction = step.instruction;
    if (fills_taken_ < machine_.fills().size() || thread_ != machine_.thread()) catch_up();
    if (!instruction.plain.exists || step.faults || machine_.has_writable_code())
      return step_in_general(step);
    return (
        this->*kPlainSteps[instruction.loads][instruction.stores][instruction.flow == Flow::kMix])(
        step);
  }
  // Into `exposure`. Copying a result that has only just been written stalls the host.
  void step(const Step& next, Exposure& exposure) { new (&exposure) Exposure(step(next)); }
  // Gives the same as `step`, without its short cuts.
  Exposure step_in_general(const Step& step);

  // These mirror the machine's.
  void checkpoint();
  void rollback();
  void skip_last_store();

  void label(Range range, Labels labels);
  Labels& labels_at(Address address) { return line(address).bytes[address % kLineSize]; }
  // Gives a byte other labels until the current checkpoint, if there is one, is rolled back.
  void replace(Address address, Labels labels);
  Labels all_of(RegisterSet set) const;
  Labels all_of(Range range);
  const RegisterLabels& registers() const { return registers_; }
  // Sorted and disjoint. Leaves out the slots that the run has not touched.
  std::vector<Range> secret_memory() const;
  RegisterSet secret_registers() const;

  // Adds kDoubtLabel to every register but rsp and to all writable memory.
  void doubt_everything();
  // Later loads from `range` give kDoubtLabel too, unless they pop the stack.
  void doubt_loads_from(Range range);

  // The words with labels of their own that the run used.
  const std::vector<Word>& free_words() const { return free_words_; }

 private:
  using Value = std::array<Labels, 16>;

  struct Line {
    std::array<Labels, kLineSize> bytes;
    uint32_t doubts;  // The value of `doubts_` that `bytes` reflects.
  };
  struct Recent {
    Address number = ~Address{0};
    uint32_t index = 0;
  };
  struct Saved {
    Address address;
    Labels labels;
  };

  // Marks a free byte that has no label yet. Labels go to words as they are loaded, so that the few
  // words which a run uses seldom share one.
  static constexpr Labels kUnassigned = 0x400;
  // By whether the instruction loads, stores and mixes.
  static Exposure (Taint::* const kPlainSteps[2][2][2])(const Step&);

  template <bool kLoads, bool kStores, bool kMixes>
  Exposure step_plain(const Step& step);
  [[gnu::noinline]] void catch_up();
  Line& line(Address address) {
    const Recent& recent = recent_[address / kLineSize % recent_.size()];
    return recent.number == address / kLineSize ? lines_[recent.index] : look_up(address);
  }
  [[gnu::noinline]] Line& look_up(Address address);
  void forget_recent() { recent_.fill({}); }
  template <typename Visit>
  void for_each_byte(Range range, Visit visit);
  [[gnu::noinline]] Labels new_free_label(Address address, bool in_register);
  Labels label_of(Secrecy secrecy) const;
  [[gnu::noinline]] void call_kernel(Exposure& exposure);
  bool compares_with_runtime_key(const Step& step) const;
  [[gnu::noinline]] void move_mxcsr(const Step& step, Labels address);
  std::span<const Labels> labels_of(Slice slice) const {
    return {registers_[slice.reg] + slice.offset, slice.size};
  }
  Partial partial(Slice slice) const;
  uint64_t secret_bits_of(const MemoryOperand& operand) const;
  std::optional<Partial> result_of(const Step& step, const Value& loaded) const;
  // What the secret bits of a result show about the flags that it has just set.
  void refine_flags(const Step& step, Partial result);
  [[gnu::noinline]] void save(Range range);
  // Both go round `value` again if it is the shorter.
  void load(const Step& step, const Access& access, std::span<Labels> value);
  void store(Range range, std::span<const Labels> value, Labels extra);
  Labels element_address_labels(const Step& step) const;
  void move_elements(const Step& step, Exposure& exposure);
  void step_vector(const Step& step, Exposure& exposure);

  void assign(const Instruction& instruction, Slice slice, const Value& value, Labels extra);
  [[gnu::noinline]] void swap(const Step& step, Labels address);
  [[gnu::noinline]] void move_state_image(const Step& step, Labels address);
  [[gnu::noinline]] void spread_store(const Access& access, uint64_t secret_bits, Labels labels);

  const Machine& machine_;
  Sources sources_;
  size_t fills_taken_ = 0;
  RegisterLabels registers_;
  uint64_t thread_ = 1;
  std::map<uint64_t, RegisterLabels> other_threads_;
  tsl::robin_map<Address, uint32_t> line_index_;
  std::vector<Line> lines_;
  std::array<Recent, 64> recent_;
  std::vector<Word> free_words_;
  uint32_t doubts_ = 0;
  std::vector<Range> doubted_;
  std::vector<size_t> checkpoints_;  // The size of `saved_` at each.
  std::vector<Saved> saved_;
  std::vector<Saved> last_store_;
};

}  // namespace seqct
