#include "mitigations/fence/transfer.h"

#include <string_view>

#include "machine/decoded.h"

namespace seqct::fence {
namespace {

constexpr int kFirstVector = 16, kFirstMask = 48, kFirstFlag = 56;
constexpr Registers bit(int number) { return Registers{1} << number; }
constexpr Registers kRax = bit(0), kRcx = bit(1), kRsp = bit(4);
constexpr Registers kGeneral = bit(kFirstVector) - 1;
constexpr Registers kVectors = bit(kFirstMask) - bit(kFirstVector);
constexpr Registers kMasks = bit(kFirstFlag) - bit(kFirstMask);
constexpr Registers kOtherState = bit(63);  // x87, MMX, MXCSR and the rest, as one.

bool is_named(const Decoded& d, std::string_view part) {
  return std::string_view(ZydisMnemonicGetString(d.info.mnemonic)).find(part) != part.npos;
}

bool repeats(const Decoded& d) {
  return d.in({CATEGORY(STRINGOP), CATEGORY(IOSTRINGOP)}) &&
         (d.info.attributes &
          (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE));
}

Registers registers_of(ZydisRegister reg) {
  if (reg == ZYDIS_REGISTER_NONE) return 0;
  switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
      return bit(
          ZydisRegisterGetId(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg)));
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
      return bit(kFirstVector + ZydisRegisterGetId(reg));
    case ZYDIS_REGCLASS_MASK:
      return bit(kFirstMask + ZydisRegisterGetId(reg));
    case ZYDIS_REGCLASS_FLAGS:
    case ZYDIS_REGCLASS_IP:
      return 0;
    default:
      return kOtherState;
  }
}

Registers flags_of(ZydisAccessedFlagsMask mask) {
  Registers flags = 0;
  int number = kFirstFlag;
  for (auto flag : {ZYDIS_CPUFLAG_CF, ZYDIS_CPUFLAG_PF, ZYDIS_CPUFLAG_AF, ZYDIS_CPUFLAG_ZF,
                    ZYDIS_CPUFLAG_SF, ZYDIS_CPUFLAG_OF, ZYDIS_CPUFLAG_DF}) {
    flags |= mask & flag ? bit(number) : 0;
    ++number;
  }
  return flags;
}

Kind kind_of(const Decoded& d) {
  if (d.is({MNEMONIC(LFENCE)})) return Kind::kFence;
  if (d.is({MNEMONIC(UD0), MNEMONIC(UD1), MNEMONIC(UD2), MNEMONIC(HLT)})) return Kind::kStop;
  if (d.info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || is_named(d, "iret")) return Kind::kFar;
  if (repeats(d) && d.info.cpu_flags->modified) return Kind::kRepeatedCompare;
  if (d.is({MNEMONIC(RET)})) return Kind::kReturn;
  if (d.is({MNEMONIC(JMP), MNEMONIC(CALL)})) {
    const bool call = d.is({MNEMONIC(CALL)});
    switch (d.operands[0].type) {
      case ZYDIS_OPERAND_TYPE_IMMEDIATE:
        return call ? Kind::kCall : Kind::kJump;
      case ZYDIS_OPERAND_TYPE_REGISTER:
        return call ? Kind::kRegisterCall : Kind::kRegisterJump;
      default:
        return call ? Kind::kMemoryCall : Kind::kMemoryJump;
    }
  }
  return d.info.raw.imm[0].is_relative ? Kind::kConditional : Kind::kPlain;
}

void add_register(Transfer& out, const Decoded& d, const ZydisDecodedOperand& operand) {
  const Registers reg = registers_of(operand.reg.value);
  // The stack pointer and string pointers step by a constant, whatever is loaded through them.
  if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
      (reg == kRsp || (d.in({CATEGORY(STRINGOP)}) && (reg & kGeneral & ~kRax)))) {
    if (!d.is({MNEMONIC(LEAVE)})) out.sends |= reg;
    return;
  }
  if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) out.reads |= reg;
  if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) out.writes |= reg;
  // `bsf` and `bsr` keep their destination when the source is zero.
  const bool certain = (operand.actions & ZYDIS_OPERAND_ACTION_WRITE) && !repeats(d) &&
                       !d.is({MNEMONIC(BSF), MNEMONIC(BSR)});
  if (certain && operand.size >= 32) out.kills |= reg & kGeneral;
}

void add_memory(Transfer& out, const Decoded& d, const ZydisDecodedOperand& operand) {
  const Registers address = registers_of(operand.mem.base) | registers_of(operand.mem.index);
  if (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
    out.reads |= address;
    return;
  }
  out.sends |= address;
  const bool hint = d.in({CATEGORY(PREFETCH), CATEGORY(PREFETCHWT1)}) || is_named(d, "clflush") ||
                    d.is({MNEMONIC(CLWB), MNEMONIC(CLDEMOTE)});
  const bool reads = !hint && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ);
  out.loads |= reads;
  if (address == kRsp && !operand.mem.disp.value && operand.size == 64 &&
      (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) && !out.is_call()) {
    (reads ? out.touches_stack_top : out.writes_stack_top) = true;
  }
}

void add_flags(Transfer& out, const Decoded& d) {
  const ZydisAccessedFlags& flags = *d.info.cpu_flags;
  const Registers defined = flags_of(flags.modified | flags.set_0 | flags.set_1);
  out.reads |= flags_of(flags.tested);
  out.writes |= defined | flags_of(flags.undefined);
  // A count of zero leaves the flags as they were.
  if (!d.in({CATEGORY(SHIFT), CATEGORY(ROTATE)}) && !repeats(d)) out.kills |= defined;
}

// What an instruction reads, writes or sends beyond what its operands say.
void add_special_cases(Transfer& out, const Decoded& d) {
  const ZydisDecodedOperand &first = d.operands[0], &second = d.operands[1];
  if (d.is({MNEMONIC(XOR), MNEMONIC(SUB)}) && first.type == ZYDIS_OPERAND_TYPE_REGISTER &&
      second.type == ZYDIS_OPERAND_TYPE_REGISTER && first.reg.value == second.reg.value) {
    out.reads = 0;
  }
  if (out.reads & kVectors) out.reads |= kOtherState;  // The rounding mode.
  if (is_named(d, "xrstor")) out.writes |= kVectors | kMasks | kOtherState;
  if (d.info.meta.isa_ext == ZYDIS_ISA_EXT_X87) {
    out.reads |= kOtherState;
    out.writes |= kOtherState;
  }
  if (out.sends) out.sends |= out.reads & kMasks;  // A mask decides which bytes are accessed.
  if (d.in({CATEGORY(STRINGOP)})) out.sends |= flags_of(ZYDIS_CPUFLAG_DF);
  if (repeats(d)) out.sends |= kRcx;
  if (d.is({MNEMONIC(XLAT)})) out.sends |= kRax;
  const bool bit_string = d.in({CATEGORY(BITBYTE)}) && first.type == ZYDIS_OPERAND_TYPE_MEMORY;
  if (bit_string || is_named(d, "maskmov") || is_named(d, "gather") || is_named(d, "scatter") ||
      is_named(d, "xsave") || is_named(d, "xrstor") || d.is({MNEMONIC(DIV), MNEMONIC(IDIV)}) ||
      d.in({CATEGORY(SYSTEM), CATEGORY(SEGOP), CATEGORY(RDWRFSGS), CATEGORY(IO), CATEGORY(MOVDIR),
            CATEGORY(CLZERO), CATEGORY(WAITPKG)}) ||
      out.kind == Kind::kConditional) {
    out.sends |= out.reads;
  }
  if (d.in({CATEGORY(SYSCALL), CATEGORY(SYSRET), CATEGORY(INTERRUPT), CATEGORY(SGX)})) {
    out.sends = kEverything;
  }
  if (out.kind == Kind::kRegisterJump || out.kind == Kind::kRegisterCall) out.sends |= out.reads;
}

}  // namespace

Transfer decode(std::span<const uint8_t> bytes, uint64_t address) {
  Decoded d{};
  if (!d.parse(bytes, Decoded::Processor::kAny)) return {.address = address};
  Transfer out{.address = address, .size = d.info.length, .kind = kind_of(d)};
  out.landing_pad = d.is({MNEMONIC(ENDBR64)});
  if (d.is({MNEMONIC(NOP)})) return out;
  if (d.info.raw.imm[0].is_relative) out.target = out.next() + d.info.raw.imm[0].value.s;
  for (const ZydisDecodedOperand& operand : std::span(d.operands, d.info.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) add_register(out, d, operand);
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) add_memory(out, d, operand);
  }
  add_flags(out, d);
  add_special_cases(out, d);
  return out;
}

std::string disassemble(std::span<const uint8_t> bytes, uint64_t address) {
  ZydisDisassembledInstruction instruction;
  const ZyanStatus status = ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, bytes.data(),
                                                  bytes.size(), &instruction);
  return ZYAN_SUCCESS(status) ? instruction.text : "(invalid)";
}

}  // namespace seqct::fence
