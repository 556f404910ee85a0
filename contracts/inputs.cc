#include "contracts/inputs.h"

namespace seqct {
Input random_input(const Program& program, Random& random) {
  Input input{.bytes = Bytes(input_size(program.slots)),
              .secret_seed = random.next(),
              .public_seed = random.next()};
  random.fill(input.bytes);
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kPublic && !slot.in_register) random.narrow(bytes);
  });
  return input;
}

Input input_in_memory(const Machine& machine) {
  const Program& program = machine.program();
  Input input{Bytes(input_size(program.slots))};
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (!slot.in_register) return machine.memory().read(slot.address, bytes);
    const Registers& registers = program.registers;
    std::array<uint64_t, 2> value{registers.flags};
    if (slot.address < kFirstVector) {
      value[0] = registers.general[slot.address];
    } else if (slot.address < kCarryFlag) {
      value = registers.vector[slot.address - kFirstVector];
    }
    std::memcpy(bytes.data(), value.data(), std::min(bytes.size(), sizeof value));
  });
  return input;
}

void fill_secrets(const Program& program, uint8_t byte, Input& input) {
  input.secret_seed = byte * 0x0101'0101'0101'0101u;
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kSecret) std::ranges::fill(bytes, byte);
  });
}

Input boost(const Program& program, const Input& input, std::span<const Taint::Word> free_words,
            Labels exposed, Random& random) {
  Input boosted = input;
  boosted.secret_seed = random.next();
  for_each_slot(program.slots, boosted.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kPublic) return;
    random.fill(bytes);
    if (slot.secrecy == Secrecy::kSecret) return;
    const uint8_t* original = &input.bytes[bytes.data() - boosted.bytes.data()];
    for (const Taint::Word& word : free_words) {
      if (!(word.label & exposed) || word.in_register != slot.in_register) continue;
      if (slot.in_register && word.address != slot.address) continue;
      const Address end =
          slot.in_register ? slot.range().end : std::min(word.address + 8, slot.range().end);
      for (Address at = std::max(word.address, slot.address); at < end; ++at) {
        bytes[at - slot.address] = original[at - slot.address];
      }
    }
  });
  return boosted;
}

}  // namespace seqct
