// A program ready to run on any backend, and the inputs that it runs on.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/types.h"

namespace seqct {

// General registers, in encoding order.
enum Gpr : uint8_t {
  // clang-format off
  kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi, kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15,
  // clang-format on
};

struct Registers {
  std::array<uint64_t, 16> general{};
  std::array<std::array<uint64_t, 2>, 16> vector{};
  uint64_t flags = 2;
  Address fs_base = 0;
  Address pc = 0;
  uint32_t mxcsr = 0x1f80;
  uint16_t x87_control = 0x37f;
  // What AVX and AVX-512 add: the upper 48 bytes of zmm0 to zmm15, zmm16 to zmm31, and k0 to k7.
  // Zeros at the end are left out.
  Bytes wide;
};

// Mapped, zero-filled and readable memory.
struct Region {
  Range range;
  bool writable = false;
  bool executable = false;

  bool operator==(const Region&) const = default;
};

struct Contents {
  Address address = 0;
  Bytes bytes;
};

enum class Secrecy : uint8_t {
  kPublic,  // Varies between pairs, and is equal within one.
  kSecret,  // Differs within a pair, and must not reach the contract trace.
  kFree,    // Differs within a pair wherever the contract hides it.
};

// The values from `lowest` to `highest`, which wrap around if `lowest` is negative.
struct Bounds {
  uint64_t lowest = 0;
  uint64_t highest = 0;

  bool operator==(const Bounds&) const = default;
};

// Memory, or a register, that an input fills.
struct Slot {
  Address address =
      0;  // When `in_register`: a Gpr, 16 to 31 for xmm0 to xmm15, or 32 for the flags.
  uint32_t size = 0;
  Secrecy secrecy = Secrecy::kSecret;
  bool in_register = false;
  bool lasting = false;    // It outlives a call of the entry function, and is filled at each one.
  bool bystander = false;  // A secret that the program is not meant to use.
  std::optional<Bounds> bounds;  // Of a public integer.

  Range range() const { return {address, address + size}; }
  bool operator==(const Slot&) const = default;
};

// What is left of the areas that `brk` and `mmap` hand out.
struct Heap {
  Range brk;
  Range mappings;
  uint64_t reserved = 0;  // Bytes of address space that were handed out with no memory behind.
};

// A program starts in the first call of its entry function, and may make more.
struct Calls {
  static constexpr uint64_t kEvery = ~uint64_t{0};

  Address resume = 0;  // Where the first call would have returned to. 0: there are no others.
  // The one that drivers see, counting from 0. The run ends with it.
  uint64_t observed = 0;
  uint64_t fresh_from = 0;  // Earlier calls run on the program's own values.
};

// An exit for a runtime that walks its own stack: the last byte of the call. No instruction begins
// there, and an unwinder takes it for the return address.
constexpr Address exit_in_call(Address return_address) { return return_address - 1; }

// A stretch of a run that ends where it begins, and in between does only what it has done before.
struct Repeat {
  Address pc = 0;
  Range instructions;  // Counted from the start of the run.
};

// The key of an allocator, which is public whoever draws it.
inline constexpr uint64_t kRuntimeKey = 0x6b3f'91d4'c2a7'5e18;

struct Program {
  std::vector<Region> regions;
  std::vector<Contents> contents;
  Registers registers;
  Heap heap;
  Address exit = 0;  // A run ends when it is about to execute this address.
  std::vector<Slot> slots;
  std::vector<Range> crypto;  // Sorted and disjoint.
  uint64_t instruction_limit = 1'000'000;
  uint64_t stop_after = ~uint64_t{0};  // For a sample: it ends after this many instructions.
  // Drivers do not observe these, in order, up to the first that the run does not meet at its `pc`.
  std::vector<Repeat> skipped;
  Calls calls;
  // Whether what it draws from the kernel is secret, unless that goes into `runtime_data`.
  bool secret_randomness = false;
  std::vector<Range> runtime_data;  // The C library's own variables. Sorted and disjoint.
  // In a finding, all the memory whose contents were kept. Sorted and disjoint. Empty: all of it.
  std::vector<Range> kept;
  // See machine/processor.h. Without a name it shows only SSE2, and runs Isa::kScalarV3.
  std::string cpu;
  uint64_t clock = 0;  // In nanoseconds. It advances only while the program sleeps.
};

// See machine/injector.h.
struct Injection {
  Range faulting;  // Empty: no load faults.
  uint64_t value = 0;

  bool operator==(const Injection&) const = default;
};

struct Input {
  Bytes bytes;         // The slots' values, one after another.
  Bytes declassified;  // What the declassifications release, in order. Empty: their real values.
  Injection injection;
  // What fills the buffers that the program marks as it runs, and its secret randomness. Empty:
  // marked buffers keep their values.
  std::optional<uint64_t> secret_seed, public_seed;
  Bytes secret_draws, public_draws;  // As far as they go, these replace what the seeds give.
  // Whether the seed also fills what is marked for Valgrind. Such a program checks its results, so
  // only a partner may: it is given the other run's `declassified`.
  bool is_partner = false;

  bool operator==(const Input&) const = default;
};

inline size_t input_size(std::span<const Slot> slots) {
  size_t size = 0;
  for (const Slot& slot : slots) size += slot.size;
  return size;
}

inline void set_register(Registers& registers, const Slot& slot, std::span<const uint8_t> bytes) {
  std::array<uint64_t, 2> value{};
  std::memcpy(value.data(), bytes.data(), std::min(bytes.size(), sizeof value));
  constexpr uint64_t kStatusFlags = 0x8d5;
  if (slot.address < 16) {
    registers.general[slot.address] = value[0];
  } else if (slot.address < 32) {
    registers.vector[slot.address - 16] = value;
  } else {
    registers.flags = (registers.flags & ~kStatusFlags) | (value[0] & kStatusFlags);
  }
}

// Calls `visit(slot, its part of bytes)` for each slot.
template <typename Buffer, typename Visit>
void for_each_slot(std::span<const Slot> slots, Buffer& bytes, Visit visit) {
  if (bytes.size() != input_size(slots)) {
    throw std::invalid_argument("the input does not have the size of the program's slots");
  }
  size_t offset = 0;
  for (const Slot& slot : slots) {
    visit(slot, std::span(bytes).subspan(offset, slot.size));
    offset += slot.size;
  }
}

// Moves each bounded slot's value into its bounds, and leaves it alone if it is within them.
inline void keep_in_bounds(std::span<const Slot> slots, Bytes& input) {
  for_each_slot(slots, input, [](const Slot& slot, std::span<uint8_t> bytes) {
    if (!slot.bounds) return;
    const auto [lowest, highest] = *slot.bounds;
    uint64_t value = 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    const uint64_t offset = (value - lowest) & ~uint64_t{0} >> (64 - 8 * bytes.size());
    if (offset > highest - lowest) value = lowest + offset % (highest - lowest + 1);
    std::memcpy(bytes.data(), &value, bytes.size());
  });
}

// Whether one of the sorted, disjoint `ranges` holds `address`.
inline bool covers(std::span<const Range> ranges, Address address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::begin);
  return after != ranges.begin() && address < after[-1].end;
}

// The same addresses as sorted, disjoint ranges.
inline std::vector<Range> merged(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> result;
  for (const Range& range : ranges) {
    if (result.empty() || range.begin > result.back().end) result.push_back(range);
    result.back().end = std::max(result.back().end, range.end);
  }
  return result;
}

// How a run ended.
struct Ending {
  enum class Kind : uint8_t { kFinished, kUnsupported, kFault, kTimeout, kCrash };

  Kind kind = Kind::kFinished;
  Address pc = 0;
  std::string detail;

  bool finished() const { return kind == Kind::kFinished; }
};

// The architectural result of a run. The contract model and every backend must agree on it.
struct Outcome {
  Ending ending;
  uint64_t instructions = 0;
  uint64_t digest = 0;  // Of the registers and of every line of memory that changed.
};

}  // namespace seqct
