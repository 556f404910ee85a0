// Runs one computing instruction on the host, so that its semantics are the processor's own.
//
// A victim's bytes never run. A stub is encoded afresh from the mnemonic, the kinds of operand and
// the immediate, over registers of our choice and a Frame in place of memory. Only instructions
// that touch nothing but those operands, the flags and MXCSR get one.
#pragma once

#include "machine/instruction.h"
#include "machine/spread.h"

namespace seqct {

inline constexpr uint32_t kMxcsrExceptions = 0x3f;

// What a stub works on.
struct Frame {
  alignas(64) std::array<RegisterValue, kMostOperands> operands;
  uint64_t flags;
  uint32_t mxcsr, host_mxcsr;
};

// One serves every instruction that differs only in its choice of registers and its address.
struct Stub {
  // All but the first only move memory or clear registers, which the machine does. They have no
  // code.
  enum class Kind : uint8_t { kComputes, kGather, kScatter, kZeroUpper, kZeroAll };

  struct Operand {
    enum class Place : uint8_t { kGeneral, kVector, kMask, kMemory };

    Place place;
    uint8_t size;  // Of the whole register, or of the memory.
    bool loaded;   // The code needs its old value, be it only to keep a part of it.
    bool reads;    // As a value, leaving aside what a mask keeps.
    bool writes;
  };

  static constexpr uint8_t kNone = 0xff;

  Kind kind = Kind::kComputes;
  void (*code)(Frame*) = nullptr;
  SmallList<Operand, kMostOperands> operands;  // Without the immediate, the flags and a mask of k0.
  uint8_t widest = 0;                          // Of its vector registers.
  bool is_vector = false;
  bool is_legacy = false;  // It keeps what lies beyond the xmm register that it writes.
  bool uses_mxcsr = false;
  uint16_t flags_changed = 0, flags_defined = 0;

  // These number operands.
  uint8_t memory = kNone;
  uint8_t mask = kNone;  // A mask register, or a vector whose sign bits are the mask.
  uint8_t control = kNone;
  uint8_t upper_lanes = kNone;  // Where scalar arithmetic takes them from.

  // A mask has a bit for each of so many elements of the result, of that many bytes.
  uint8_t elements = 0, element_size = 0;
  bool zeroes = false;  // Or else masked elements keep their values.
  // The size of the elements of memory that are accessed one by one. 0: it is accessed whole.
  uint8_t memory_element_size = 0;
  bool packs = false;      // The enabled elements lie side by side in memory.
  uint8_t index_size = 0;  // Of a gather or scatter.

  Spread spread;

  // Null unless `d` is such an instruction, and the host has it. It lives as long as the process.
  // `registers` gets the number of the register behind each operand.
  static const Stub* of(const Decoded& d, std::array<uint8_t, kMostOperands>& registers);
  // The code of each that exists.
  static std::vector<std::span<const uint8_t>> all_code();
};

}  // namespace seqct
