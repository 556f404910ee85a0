#include "contracts/inputs.h"

#include <utility>

namespace seqct {

Input random_input(const Program& program, Random& random) {
  Input input{.bytes = Bytes(input_size(program.slots)),
              .secret_seed = random.next(),
              .public_seed = random.next()};
  random.fill(input.bytes);
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy == Secrecy::kPublic && !slot.in_register) random.narrow(bytes);
  });
  keep_in_bounds(program.slots, input.bytes);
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

std::vector<Range> exposed_bytes(const Program& program, std::span<const Taint::Word> free_words,
                                 Labels exposed) {
  constexpr Address kWordSize = 8;
  std::vector<Range> parts;
  for (const Taint::Word& word : free_words) {
    if (!(word.label & exposed)) continue;
    for (Address offset = 0; const Slot& slot : program.slots) {
      const Address start = std::exchange(offset, offset + slot.size);
      if (slot.secrecy != Secrecy::kFree || word.in_register != slot.in_register) continue;
      if (slot.in_register && word.address != slot.address) continue;
      const Address begin = std::max(word.address, slot.address);
      const Address end = slot.in_register ? slot.range().end
                                           : std::min(word.address + kWordSize, slot.range().end);
      if (begin < end) parts.push_back({start + begin - slot.address, start + end - slot.address});
    }
  }
  return parts;
}

Input boost(const Program& program, const Input& input, std::span<const Range> kept,
            Random& random) {
  Input boosted = input;
  boosted.secret_seed = random.next();
  boosted.is_partner = true;
  boosted.secret_draws.clear();
  for_each_slot(program.slots, boosted.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy != Secrecy::kPublic) random.fill(bytes);
  });
  for (Range part : kept) {
    std::copy_n(&input.bytes[part.begin], part.size(), &boosted.bytes[part.begin]);
  }
  return boosted;
}

Input boost(const Program& program, const Input& input, std::span<const Taint::Word> free_words,
            Labels exposed, Random& random) {
  return boost(program, input, exposed_bytes(program, free_words, exposed), random);
}

}  // namespace seqct
