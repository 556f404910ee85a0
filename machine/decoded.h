// One x86-64 instruction as Zydis describes it.
#pragma once

#include <Zydis/Zydis.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#define MNEMONIC(name) ZYDIS_MNEMONIC_##name
#define CATEGORY(name) ZYDIS_CATEGORY_##name

namespace seqct {

template <typename T>
bool one_of(T value, std::initializer_list<T> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

struct Decoded {
  // On the simulated processor, the encodings of MPX and CET are no-ops.
  enum class Processor : bool { kSimulated, kAny };

  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

  bool parse(std::span<const uint8_t> bytes, Processor processor = Processor::kSimulated) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, processor == Processor::kAny);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_CET, processor == Processor::kAny);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &info, operands));
  }
  bool is(std::initializer_list<ZydisMnemonic> choices) const {
    return one_of(info.mnemonic, choices);
  }
  bool in(std::initializer_list<ZydisInstructionCategory> choices) const {
    return one_of(info.meta.category, choices);
  }
};

inline std::string_view name_of(const Decoded& d) {
  return ZydisMnemonicGetString(d.info.mnemonic);
}

inline bool is_write_mask(const ZydisDecodedOperand& operand) {
  return operand.encoding == ZYDIS_OPERAND_ENCODING_MASK;
}

// Whether it is a register or memory, other than the flags and a mask that masks nothing.
inline bool has_value(const ZydisDecodedOperand& operand) {
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
  return ZydisRegisterGetClass(operand.reg.value) != ZYDIS_REGCLASS_FLAGS &&
         !(is_write_mask(operand) && operand.reg.value == ZYDIS_REGISTER_K0);
}

}  // namespace seqct
