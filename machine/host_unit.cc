#include "machine/host_unit.h"

#include "machine/stub.h"

namespace seqct {
namespace {

using enum Stub::Operand::Place;

// The bits of MXCSR that choose a mode, and those that keep an exception from trapping.
constexpr uint32_t kMxcsrModes = 0xe040, kMxcsrMasks = 0x1f80;

uint64_t low_bits(int count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0}; }

uint64_t enabled_elements(const Instruction& instruction, const Emulator& emulator) {
  const Stub& stub = *instruction.stub;
  const RegisterValue mask = emulator.value_of(instruction.operand_registers[stub.mask]);
  uint64_t bits = 0;
  if (stub.operands[stub.mask].place == kMask) {
    std::memcpy(&bits, mask.data(), sizeof bits);
  } else {
    for (int i = 0; i < stub.elements; ++i) {
      bits |= uint64_t{mask[(i + 1) * stub.element_size - 1]} >> 7 << i;
    }
  }
  return bits & low_bits(stub.elements);
}

void move_elements(const Step& step, Emulator& emulator, Memory& memory) {
  const Stub& stub = *step.instruction.stub;
  const auto& registers = step.instruction.operand_registers;
  const bool gathers = stub.kind == Stub::Kind::kGather;
  const uint8_t data = registers[gathers ? 0 : stub.operands.size() - 1];
  RegisterValue value = emulator.value_of(data);
  const Access* access = step.accesses.begin();
  for_each_register(step.enabled, [&](int element) {
    const auto bytes = std::span(value).subspan(element * stub.element_size, stub.element_size);
    gathers ? memory.read(access->address, bytes) : memory.overwrite(access->address, bytes);
    ++access;
  });
  if (gathers) {
    std::fill(value.begin() + stub.elements * stub.element_size, value.end(), 0);
    emulator.set_value(data, value, value.size());
  }
  emulator.set_value(registers[stub.mask], {}, value.size());
}

void clear_registers(bool whole, Emulator& emulator) {
  for (uint8_t reg = kFirstVector; reg < kCarryFlag; ++reg) {
    if (whole) emulator.set_value(reg, {}, kXmmSize);
    emulator.clear_beyond(reg, kXmmSize);
  }
}

}  // namespace

void locate_elements(Step& step, Address address, const Emulator& emulator) {
  const Instruction& instruction = step.instruction;
  const Stub& stub = *instruction.stub;
  const MemoryOperand& operand = instruction.memory[0];
  const uint64_t elements = enabled_elements(instruction, emulator);
  const uint16_t size = stub.memory_element_size;
  if (stub.index_size) {
    const RegisterValue indices = emulator.value_of(instruction.operand_registers[stub.memory]);
    for_each_register(step.enabled = elements, [&](int element) {
      int64_t index = 0;
      std::memcpy(&index, &indices[element * stub.index_size], stub.index_size);
      if (stub.index_size == 4) index = static_cast<int32_t>(index);
      const Address sum = address + static_cast<Address>(index) * operand.scale;
      step.accesses.push_back({sum, size, operand.reads, operand.writes});
    });
    return;
  }
  const uint64_t placed = stub.packs ? low_bits(std::popcount(elements)) : elements;
  for_each_register(placed & low_bits(operand.size / size),
                    [&](int element) { step.enabled |= low_bits(size) << element * size; });
  if (!step.enabled) return;
  const int first = std::countr_zero(step.enabled);
  const auto span = static_cast<uint16_t>(std::bit_width(step.enabled) - first);
  step.accesses.push_back({address + first, span, operand.reads, operand.writes});
}

bool run_on_host(const Step& step, Emulator& emulator, Memory& memory) {
  const Instruction& instruction = step.instruction;
  const Stub& stub = *instruction.stub;
  if (stub.index_size) return move_elements(step, emulator, memory), false;
  if (!stub.code) return clear_registers(stub.kind == Stub::Kind::kZeroAll, emulator), false;

  Frame frame;
  for (size_t i = 0; i < stub.operands.size(); ++i) {
    if (stub.operands[i].loaded && i != stub.memory) {
      emulator.copy_value(instruction.operand_registers[i], frame.operands[i]);
    }
  }
  std::span<uint8_t> accessed;
  if (stub.memory != Stub::kNone) {
    RegisterValue& value = frame.operands[stub.memory];
    if (instruction.by_element) value = {};
    for (const Access& access : step.accesses) {
      const int first = instruction.by_element ? std::countr_zero(step.enabled) : 0;
      accessed = std::span(value).subspan(first, access.size);
      // A masked store leaves the bytes between its elements as they are.
      if (access.reads || instruction.by_element) memory.read(access.address, accessed);
    }
  }
  const uint32_t mxcsr = stub.uses_mxcsr ? emulator.mxcsr() : 0;
  frame.mxcsr = (mxcsr & (kMxcsrModes | kMxcsrExceptions)) | kMxcsrMasks;

  stub.code(&frame);

  if (frame.mxcsr & kMxcsrExceptions & ~mxcsr) {
    emulator.set_mxcsr(mxcsr | (frame.mxcsr & kMxcsrExceptions));
  }
  for (size_t i = 0; i < stub.operands.size(); ++i) {
    const Stub::Operand& operand = stub.operands[i];
    if (!operand.writes) continue;
    if (operand.place == kMemory) {
      if (!accessed.empty()) memory.overwrite(step.accesses[0].address, accessed);
      continue;
    }
    const uint8_t reg = instruction.operand_registers[i];
    emulator.set_value(reg, frame.operands[i], operand.size);
    if (operand.place == kVector && !stub.is_legacy) emulator.clear_beyond(reg, operand.size);
  }
  if (!stub.flags_changed) return false;
  // Those that x86 leaves undefined become 0, so that every host gives the same.
  emulator.set_flags((emulator.flags() & ~stub.flags_changed) | (frame.flags & stub.flags_defined));
  return true;
}

}  // namespace seqct
