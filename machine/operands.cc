#include "machine/operands.h"

#include <cmath>

#include "machine/digest.h"

namespace seqct {
namespace {

int bit_length(unsigned __int128 value) {
  const auto high = static_cast<uint64_t>(value >> 64);
  return high ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(value));
}

Operands of_division(const Step& step, const Machine& machine) {
  const Slice operand = step.instruction.sources[0];
  const int bytes = step.accesses.empty() ? operand.size : step.accesses[0].size;
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * bytes);
  const uint64_t high = (bytes == 1 ? machine.read(kRax) >> 8 : machine.read(kRdx)) & mask;
  const uint64_t low = machine.read(kRax) & mask;
  uint64_t divisor = 0;
  if (step.accesses.empty()) {
    divisor = machine.read(Gpr{operand.reg}) >> 8 * operand.offset & mask;
  } else if (!step.faults) {
    divisor = machine.memory().read_word(step.accesses[0].address, bytes);
  }
  const int dividend_bits = bit_length(static_cast<unsigned __int128>(high) << 8 * bytes | low);
  return {combine(combine(high, low), divisor),
          std::clamp(dividend_bits - bit_length(divisor), 0, 64)};
}

template <typename Float>
bool holds_subnormal(std::span<const uint8_t> bytes) {
  for (; bytes.size() >= sizeof(Float); bytes = bytes.subspan(sizeof(Float))) {
    Float value;
    std::memcpy(&value, bytes.data(), sizeof value);
    if (std::fpclassify(value) == FP_SUBNORMAL) return true;
  }
  return false;
}

}  // namespace

Operands operands_of(const Step& step, const Machine& machine) {
  const Instruction& instruction = step.instruction;
  if (instruction.unit == Unit::kDivider) return of_division(step, machine);
  Operands operands;
  const auto add = [&](std::span<const uint8_t> bytes) {
    operands.digest = digest_of(bytes, operands.digest);
    operands.subnormal |= instruction.float_bytes == 4
                              ? holds_subnormal<float>(bytes)
                              : instruction.float_bytes == 8 && holds_subnormal<double>(bytes);
  };
  for (Slice slice : instruction.sources) {
    const RegisterValue value = machine.value_of(slice.reg);
    add(std::span(value).subspan(slice.offset, slice.size));
  }
  for_each_register(instruction.x87_operands, [&](int index) { add(machine.x87_value(index)); });
  for (const Access& access : step.accesses) {
    if (access.reads && !step.faults) add(machine.memory().read(access.range()));
  }
  return operands;
}

}  // namespace seqct
