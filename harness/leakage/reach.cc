#include "harness/leakage/reach.h"

namespace seqct::leakage {
namespace {

constexpr uint64_t kWidest = 64 << 20;

// Taint reports the addresses of a faulting step, and changes nothing.
Exposure peek(const Instruction& instruction, Taint& taint) {
  Step skipped(instruction);
  skipped.faults = true;
  return taint.step(skipped);
}

Partial partial(uint8_t reg, const Machine& machine, Taint& taint) {
  if (reg == kNoRegister) return {};
  Instruction load{.address_reads = set_of(reg)};
  load.memory.push_back({.base = reg});
  return {machine.read(Gpr{reg}), peek(load, taint).secret_address_bits[0]};
}

std::optional<Reach> reach_of(const Access& access, const MemoryOperand& operand, uint64_t secret,
                              const Machine& machine, Taint& taint) {
  Reach reach{access.address, access.address, access.address & ~secret, secret, access.size};
  if (!secret) return reach;
  if (operand.narrow || operand.bit_index != kNoRegister) return std::nullopt;
  const Partial base = partial(operand.base, machine, taint);
  const Partial index = partial(operand.index, machine, taint) * operand.scale;
  if (base.secret > kWidest || index.secret > kWidest) return std::nullopt;
  reach.lowest -= (base.value & base.secret) + (index.value & index.secret);
  reach.highest = reach.lowest + base.secret + index.secret;
  if (reach.range().end < reach.lowest) return std::nullopt;
  return reach;
}

}  // namespace

std::vector<Address> Reach::first_units(Address unit) const {
  std::vector<Address> units;
  for (Address at = lowest & -unit; at <= highest; at += unit) {
    if (!((at ^ known) & ~secret & -unit)) units.push_back(at);
  }
  return units;
}

uint64_t Reach::most_extra(Address unit) const {
  const uint64_t by_bits = (((known | secret) & (unit - 1)) + size - 1) / unit;
  return std::min(by_bits, (highest + size - 1) / unit - lowest / unit);
}

std::array<std::optional<Reach>, 2> reaches_of(const Step& step, const Machine& machine,
                                               Taint& taint) {
  const Exposure exposure = peek(step.instruction, taint);
  std::array<std::optional<Reach>, 2> reaches;
  for (size_t i = 0; i < step.accesses.size(); ++i) {
    reaches[i] = reach_of(step.accesses[i], step.instruction.memory[i],
                          exposure.secret_address_bits[i], machine, taint);
  }
  return reaches;
}

}  // namespace seqct::leakage
