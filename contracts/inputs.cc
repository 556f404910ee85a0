#include "contracts/inputs.h"

namespace seqct {
namespace {

// Uniform values almost never pass a bounds check or equal a constant, so a public scalar is
// usually made small.
void narrow(std::span<uint8_t> scalar, Random& random) {
  const size_t bits = random.pick<size_t>({1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 64, 64});
  for (size_t i = 0; i < scalar.size(); ++i) {
    if (bits < 8 * (i + 1)) scalar[i] &= bits > 8 * i ? (1 << (bits - 8 * i)) - 1 : 0;
  }
}

}  // namespace

Input random_input(const Program& program, Random& random) {
  Input input{Bytes(input_size(program.slots))};
  random.fill(input.bytes);
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kPublic && !slot.in_register && slot.size <= 8) {
      narrow(bytes, random);
    }
  });
  return input;
}

Input input_in_memory(const Machine& machine) {
  const Program& program = machine.program();
  Input input{Bytes(input_size(program.slots))};
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (!slot.in_register) return machine.memory().read(slot.address, bytes);
    if (slot.address < 16) std::memcpy(bytes.data(), &program.registers.general[slot.address], 8);
  });
  return input;
}

void fill_secrets(const Program& program, uint8_t byte, Input& input) {
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kSecret) std::ranges::fill(bytes, byte);
  });
}

Input boost(const Program& program, const Input& input, std::span<const Taint::Word> free_words,
            Labels exposed, Random& random) {
  Input boosted = input;
  for_each_slot(program.slots, boosted.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kPublic) return;
    random.fill(bytes);
    if (slot.secrecy == Secrecy::kSecret) return;
    const uint8_t* original = &input.bytes[bytes.data() - boosted.bytes.data()];
    for (const Taint::Word& word : free_words) {
      if (!(word.label & exposed) || word.in_register != slot.in_register) continue;
      if (slot.in_register && word.address != slot.address) continue;
      const Address end = slot.in_register ? slot.range().end : std::min(word.address + 8, slot.range().end);
      for (Address at = std::max(word.address, slot.address); at < end; ++at) {
        bytes[at - slot.address] = original[at - slot.address];
      }
    }
  });
  return boosted;
}

}  // namespace seqct
