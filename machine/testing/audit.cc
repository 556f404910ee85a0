#include "machine/testing/audit.h"

#include "machine/stub.h"

namespace seqct {
namespace {

bool is_ours(const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return operand.size == 8;
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    const auto& memory = operand.mem;
    return memory.base == ZYDIS_REGISTER_RDI && memory.index == ZYDIS_REGISTER_NONE &&
           memory.segment == ZYDIS_REGISTER_DS && memory.disp.value >= 0 &&
           memory.disp.value + operand.size / 8u <= int64_t{sizeof(Frame)};
  }
  const ZydisRegister reg =
      ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
  return one_of(ZydisRegisterGetClass(operand.reg.value),
                {ZYDIS_REGCLASS_XMM, ZYDIS_REGCLASS_YMM, ZYDIS_REGCLASS_ZMM, ZYDIS_REGCLASS_MASK,
                 ZYDIS_REGCLASS_FLAGS}) ||
         one_of(reg, {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_R8,
                      ZYDIS_REGISTER_R9, ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11}) ||
         operand.reg.value == ZYDIS_REGISTER_MXCSR;
}

std::string audit(std::span<const uint8_t> code) {
  int immediates = 0;
  for (Decoded d; d.parse(code); code = code.subspan(d.info.length)) {
    if (d.is({MNEMONIC(RET)}) && code.size() == 1) return "";
    const bool moves_flags = d.is({MNEMONIC(PUSHFQ), MNEMONIC(POP)});
    const std::span operands(d.operands,
                             moves_flags ? d.info.operand_count_visible : d.info.operand_count);
    immediates +=
        std::ranges::count(operands, ZYDIS_OPERAND_TYPE_IMMEDIATE, &ZydisDecodedOperand::type);
    const bool acts =
        d.in({CATEGORY(SYSCALL), CATEGORY(SYSTEM), CATEGORY(INTERRUPT), CATEGORY(IO)});
    if (acts || immediates > 1 || !std::ranges::all_of(operands, is_ours))
      return "a stub holds " + disassemble(code, 0);
  }
  return "a stub does not end in a return";
}

}  // namespace

std::string audit_new_stubs() {
  static size_t audited = 0;
  for (const auto all = Stub::all_code(); audited < all.size();) {
    if (std::string problem = audit(all[audited++]); !problem.empty()) return problem;
  }
  return "";
}

}  // namespace seqct
