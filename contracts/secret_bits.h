// Which bits of an integer result can be secret. Whole bytes would be too coarse to tell that a
// masked index stays within one cache line, or that a shift has dropped the secret.
#pragma once

#include <optional>

#include "machine/instruction.h"

namespace seqct {

// A value, of which the `secret` bits could be anything.
struct Partial {
  uint64_t value = 0;
  uint64_t secret = 0;

  constexpr uint64_t lowest() const { return value & ~secret; }
  constexpr uint64_t highest() const { return value | secret; }
  constexpr Partial operator*(uint8_t power_of_two) const {
    return {value * power_of_two, secret * power_of_two};
  }
  // A carry can differ only where the least and the greatest sum do, as in Valgrind's Memcheck.
  constexpr Partial operator+(Partial other) const {
    const uint64_t carries = (lowest() + other.lowest()) ^ (highest() + other.highest());
    return {value + other.value, secret | other.secret | carries};
  }
};

// The secret bits of `a OPERATION b`, where `a` has `bits` bits. A shift's count is not secret.
constexpr uint64_t secret_bits_of(Operation operation, Partial a, Partial b, int bits) {
  const int count = b.value & (bits == 64 ? 63 : 31), turn = count % bits;
  const uint64_t sign = a.secret >> (bits - 1) & 1 ? ~uint64_t{0} << (bits - 1) : 0;
  switch (operation) {
    case Operation::kAnd:
      return (a.secret | b.secret) & a.highest() & b.highest();
    case Operation::kAdd:
      return (a + b).secret;
    case Operation::kShiftLeft:
      return a.secret << count;
    case Operation::kShiftRight:
      return a.secret >> count;
    case Operation::kShiftRightSigned:
      return (a.secret | sign) >> count | (sign ? ~(~uint64_t{0} >> count) : 0);
    case Operation::kRotateLeft:
      return a.secret << turn | a.secret >> (bits - turn) % bits;
    case Operation::kRotateRight:
      return a.secret >> turn | a.secret << (bits - turn) % bits;
    case Operation::kSignExtend:
      return a.secret | sign;
    default:
      return ~uint64_t{0};
  }
}

constexpr uint64_t low_bytes(uint64_t value, int size) {
  return value & ~uint64_t{0} >> (64 - 8 * size);
}

// Of `a OPERATION b`, where `a` has `size` bytes, if it can be followed. Its value is 0, or what
// sets the zero flag.
constexpr std::optional<Partial> partial_result(Operation operation, Partial a, Partial b, int size,
                                                bool same_register) {
  if (operation == Operation::kAdd && same_register && size > 1)
    return Partial{0, low_bytes(a.secret << 1, size)};
  // Code that keeps a flag above a limb relies on a carry's reaching no further than it can.
  if (operation == Operation::kAddWithCarry)
    return Partial{0, low_bytes((a + b + Partial{0, 1}).secret, size)};
  const bool counts = operation != Operation::kAnd && operation != Operation::kAdd;
  if (counts && b.secret) return std::nullopt;
  const uint64_t bits = secret_bits_of(operation, a, b, 8 * size);
  if (operation == Operation::kSignExtend) return Partial{0, bits};
  const uint64_t value = counts                         ? 0
                         : operation == Operation::kAnd ? a.value & b.value
                                                        : a.value + b.value;
  return Partial{low_bytes(value, size), low_bytes(bits, size)};
}

}  // namespace seqct
