#include "machine/instruction.h"

#include <algorithm>

#include "machine/decoded.h"

namespace seqct {
namespace {

// As in include/seqct.h.
constexpr int64_t kDeclassifyCode = 0x5ec70001, kSecretCode = 0x5ec70002, kPublicCode = 0x5ec70003,
                  kBystanderCode = 0x5ec70004;

Slice slice_of(ZydisRegister reg) {
  const auto id = static_cast<uint8_t>(ZydisRegisterGetId(reg));
  switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_GPR8:  // Numbered al..bl, ah..bh, spl..r15b.
      return {static_cast<uint8_t>(id < 4 ? id : id - 4), id >= 4 && id < 8, 1};
    case ZYDIS_REGCLASS_GPR16:
      return {id, 0, 2};
    case ZYDIS_REGCLASS_GPR32:
      return {id, 0, 4};
    case ZYDIS_REGCLASS_GPR64:
      return {id, 0, 8};
    case ZYDIS_REGCLASS_XMM:
      return {static_cast<uint8_t>(kFirstVector + id), 0, 16};
    case ZYDIS_REGCLASS_FLAGS:
    case ZYDIS_REGCLASS_IP:
      return {};
    default:
      return reg == ZYDIS_REGISTER_NONE ? Slice{} : Slice{kOtherState};
  }
}

RegisterSet flags_of(ZydisAccessedFlagsMask mask) {
  const auto when = [&](auto flags, uint8_t reg) { return mask & flags ? set_of(reg) : 0; };
  return when(ZYDIS_CPUFLAG_CF, kCarryFlag) | when(ZYDIS_CPUFLAG_OF, kOverflowFlag) |
         when(ZYDIS_CPUFLAG_ZF, kZeroFlag) | when(ZYDIS_CPUFLAG_DF, kDirectionFlag) |
         when(ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF, kOtherFlags);
}

bool names_one_register_twice(const Decoded& d) {
  return d.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
         d.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
         d.operands[0].reg.value == d.operands[1].reg.value;
}

// The machine has no descriptor tables, and keeps the base of fs itself.
bool names_a_segment(const Decoded& d) {
  return std::ranges::any_of(
      std::span(d.operands, d.info.operand_count_visible), [](const ZydisDecodedOperand& operand) {
        return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
               ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_SEGMENT;
      });
}

// Unicorn reads some mixtures of prefixes differently from Zydis. No assembler writes them.
bool has_ambiguous_prefix(const Decoded& d) {
  const std::span prefixes(d.info.raw.prefixes, d.info.raw.prefix_count);
  const auto has = [&](std::initializer_list<uint8_t> bytes) {
    return std::ranges::any_of(prefixes,
                               [&](const auto& each) { return one_of(each.value, bytes); });
  };
  if (prefixes.empty()) return false;
  // Processors differ too, on whether a branch can be 16 bits wide.
  if (d.info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && has({0x66}) && !d.info.raw.rex.W)
    return true;
  if (d.info.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT && has({0x66}) && has({0xf2, 0xf3}) &&
      (d.info.raw.rex.W || !d.is({MNEMONIC(POPCNT), MNEMONIC(TZCNT), MNEMONIC(CRC32)}))) {
    return true;
  }
  const auto is_rex = [](const auto& each) { return each.value >> 4 == 4; };
  if ((d.info.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ||
       d.is({MNEMONIC(SAHF), MNEMONIC(LAHF)})) &&
      std::ranges::any_of(prefixes, is_rex))
    return true;
  return (has({0xf2}) && has({0xf3})) || (has({0x64}) && has({0x26, 0x2e, 0x36, 0x3e}));
}

// Where Unicorn's result is not the processor's. instruction_test.cc compares all the rest.
bool is_emulated_wrongly(const Decoded& d) {
  const bool on_register = d.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
  if (d.is({MNEMONIC(PHADDW), MNEMONIC(PHADDD), MNEMONIC(PHADDSW), MNEMONIC(PHSUBW),
            MNEMONIC(PHSUBD), MNEMONIC(PHSUBSW)})) {
    return names_one_register_twice(d);
  }
  if (d.is({MNEMONIC(NEG)})) return d.info.attributes & ZYDIS_ATTRIB_HAS_LOCK;
  if (d.is({MNEMONIC(CMPXCHG)})) return on_register && d.info.operand_width == 32;
  if (d.is({MNEMONIC(PCMPISTRI), MNEMONIC(PCMPISTRM)})) {
    constexpr uint64_t kSubstringSearch = 0xc;
    return (d.info.raw.imm[0].value.u & kSubstringSearch) == kSubstringSearch;
  }
  // Encodings that no assembler chooses.
  if (d.is({MNEMONIC(TEST)})) return d.info.opcode >= 0xf6 && d.info.raw.modrm.reg == 1;
  if (d.is({MNEMONIC(NOP)})) return on_register && one_of<int>(d.info.opcode, {0x0d, 0x18});
  if (d.is({MNEMONIC(CMPPS), MNEMONIC(CMPPD), MNEMONIC(CMPSS), MNEMONIC(CMPSD)})) {
    return d.info.raw.imm[0].value.u > 7;
  }
  return d.is({MNEMONIC(PDEP),      MNEMONIC(PEXT),     MNEMONIC(BZHI),   MNEMONIC(BEXTR),
               MNEMONIC(BLSI),      MNEMONIC(RCPPS),    MNEMONIC(RCPSS),  MNEMONIC(RSQRTPS),
               MNEMONIC(RSQRTSS),   MNEMONIC(FSIN),     MNEMONIC(FCOS),   MNEMONIC(FSINCOS),
               MNEMONIC(FPTAN),     MNEMONIC(FPATAN),   MNEMONIC(F2XM1),  MNEMONIC(FYL2X),
               MNEMONIC(FYL2XP1),   MNEMONIC(FPREM),    MNEMONIC(FPREM1), MNEMONIC(FISTTP),
               MNEMONIC(PCMPESTRI), MNEMONIC(PCMPESTRM)});
}

// Unicorn runs some AVX encodings as if they were SSE, with wrong results, so support is decided
// by a list and not by trying.
bool is_supported(const Decoded& d) {
#define EXTENSION(name) ZYDIS_ISA_EXT_##name
  return one_of(d.info.meta.isa_ext,
                {EXTENSION(BASE), EXTENSION(LONGMODE), EXTENSION(X87), EXTENSION(MMX),
                 EXTENSION(SSE), EXTENSION(SSE2), EXTENSION(SSE3), EXTENSION(SSSE3),
                 EXTENSION(SSE4), EXTENSION(AES), EXTENSION(PAUSE), EXTENSION(BMI1),
                 EXTENSION(BMI2), EXTENSION(ADOX_ADCX), EXTENSION(MOVBE)}) &&
         !(d.info.attributes & (ZYDIS_ATTRIB_IS_PRIVILEGED | ZYDIS_ATTRIB_HAS_SEGMENT_GS)) &&
         d.info.meta.branch_type != ZYDIS_BRANCH_TYPE_FAR && !names_a_segment(d) &&
         !d.in({ZYDIS_CATEGORY_SYSTEM, ZYDIS_CATEGORY_INTERRUPT, ZYDIS_CATEGORY_IO,
                ZYDIS_CATEGORY_IOSTRINGOP, ZYDIS_CATEGORY_SYSCALL, ZYDIS_CATEGORY_SYSRET,
                ZYDIS_CATEGORY_SEGOP}) &&
         !d.is({MNEMONIC(UD0), MNEMONIC(UD1), MNEMONIC(UD2), MNEMONIC(ENTER), MNEMONIC(XLAT),
                MNEMONIC(IRET), MNEMONIC(IRETD), MNEMONIC(IRETQ), MNEMONIC(MASKMOVQ),
                MNEMONIC(MASKMOVDQU)}) &&
         !has_ambiguous_prefix(d) && !is_emulated_wrongly(d);
#undef EXTENSION
}

Effect effect_of(const Decoded& d) {
  if (d.is({MNEMONIC(CLFLUSH), MNEMONIC(CLFLUSHOPT)})) return Effect::kFlush;
  if (d.in({ZYDIS_CATEGORY_PREFETCH})) return Effect::kPrefetch;
  if (d.is({MNEMONIC(LFENCE)})) return Effect::kLoadFence;
  if (d.is({MNEMONIC(MFENCE)})) return Effect::kMemoryFence;
  if (d.is({MNEMONIC(CPUID)})) return Effect::kCpuid;
  if (d.is({MNEMONIC(RDTSC), MNEMONIC(RDTSCP)})) return Effect::kTimestamp;
  if (d.is({MNEMONIC(SYSCALL)})) return Effect::kSyscall;
  if (d.is({MNEMONIC(NOP)})) {
    const int64_t code = d.info.raw.disp.value;
    if (code == kDeclassifyCode) return Effect::kDeclassify;
    if (code == kSecretCode || code == kBystanderCode) return Effect::kMarkSecret;
    if (code == kPublicCode) return Effect::kMarkPublic;
  }
  return is_supported(d) ? Effect::kNone : Effect::kUnsupported;
}

BranchKind branch_kind_of(const Decoded& d) {
  const bool direct = d.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  switch (d.info.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return BranchKind::kConditional;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return direct ? BranchKind::kJump : BranchKind::kIndirectJump;
    case ZYDIS_CATEGORY_CALL:
      return direct ? BranchKind::kCall : BranchKind::kIndirectCall;
    case ZYDIS_CATEGORY_RET:
      return BranchKind::kReturn;
    default:
      return BranchKind::kNone;
  }
}

bool is_move(const Decoded& d) {
  return d.is({MNEMONIC(MOV), MNEMONIC(MOVZX), MNEMONIC(MOVAPS), MNEMONIC(MOVUPS), MNEMONIC(MOVAPD),
               MNEMONIC(MOVUPD), MNEMONIC(MOVDQA), MNEMONIC(MOVDQU), MNEMONIC(MOVD), MNEMONIC(MOVQ),
               MNEMONIC(PUSH), MNEMONIC(POP), MNEMONIC(LEAVE)}) ||
         (d.in({ZYDIS_CATEGORY_STRINGOP}) && !d.info.cpu_flags->modified);
}

// See Instruction::float_bytes.
int float_bytes_of(const Decoded& d) {
  constexpr std::string_view kOnlyRearrange[] = {
      "mov", "shuf", "unpck", "blend",  "insert",  "extract", "perm",     "broadcast",
      "and", "orp",  "test",  "gather", "scatter", "expand",  "compress", "fld",
      "fst", "fxch", "fchs",  "fabs",   "ffree",   "lddqu"};
  const std::string_view name = ZydisMnemonicGetString(d.info.mnemonic);
  for (std::string_view part : kOnlyRearrange) {
    if (name.find(part) != name.npos) return 0;
  }
  int bytes = 0;  // Of the last such operand, which is a source unless it converts an integer.
  for (const ZydisDecodedOperand& operand : std::span(d.operands, d.info.operand_count)) {
    if (one_of(operand.element_type, {ZYDIS_ELEMENT_TYPE_FLOAT16, ZYDIS_ELEMENT_TYPE_FLOAT32,
                                      ZYDIS_ELEMENT_TYPE_FLOAT64, ZYDIS_ELEMENT_TYPE_FLOAT80})) {
      bytes = operand.element_size / 8;
    }
  }
  return bytes;
}

Unit unit_of(const Decoded& d) {
  if (d.is({MNEMONIC(DIV), MNEMONIC(IDIV)})) return Unit::kDivider;
  if (d.is({MNEMONIC(MUL), MNEMONIC(IMUL), MNEMONIC(MULX)})) return Unit::kMultiplier;
  if (is_move(d)) return Unit::kMove;
  if (one_of(d.info.meta.isa_ext, {ZYDIS_ISA_EXT_BASE, ZYDIS_ISA_EXT_LONGMODE, ZYDIS_ISA_EXT_BMI1,
                                   ZYDIS_ISA_EXT_BMI2, ZYDIS_ISA_EXT_ADOX_ADCX})) {
    return Unit::kInteger;
  }
  const bool slow =
      float_bytes_of(d) ||
      d.in({ZYDIS_CATEGORY_X87_ALU, ZYDIS_CATEGORY_CONVERT, ZYDIS_CATEGORY_AES}) ||
      std::string_view(ZydisMnemonicGetString(d.info.mnemonic)).find("mul") != std::string::npos;
  return slow ? Unit::kFloat : Unit::kVector;
}

// They load a constant or the instruction pointer, move the stack pointer, or collect a result.
int helpers_of(const Decoded& d, const Instruction& out) {
  const bool constant = d.info.raw.imm[0].size &&
                        !d.in({ZYDIS_CATEGORY_SHIFT, ZYDIS_CATEGORY_ROTATE}) &&
                        (out.stores || !d.is({MNEMONIC(MOV)}));
  const bool relative = d.info.attributes & ZYDIS_ATTRIB_IS_RELATIVE;
  const bool extends = d.is({MNEMONIC(MOVZX), MNEMONIC(MOVSX)});
  // Vector registers are handled in halves.
  const bool halves = (out.reads | out.writes) & (set_of(kCarryFlag) - set_of(kFirstVector));
  return constant + relative + extends + halves + out.uses_stack + d.is({MNEMONIC(POP)}) +
         2 * (out.unit == Unit::kMultiplier) + 2 * out.repeats;
}

Flow flow_of(const Decoded& d) {
  if (d.is({MNEMONIC(XCHG)})) return Flow::kSwap;
  if (d.is({MNEMONIC(LDMXCSR), MNEMONIC(STMXCSR)})) return Flow::kMxcsr;
  if (d.is({MNEMONIC(FXSAVE), MNEMONIC(FXSAVE64), MNEMONIC(FXRSTOR), MNEMONIC(FXRSTOR64)})) {
    return Flow::kStateImage;
  }
  const bool bytewise = is_move(d) || d.in({ZYDIS_CATEGORY_CMOV}) ||
                        d.is({MNEMONIC(AND), MNEMONIC(OR), MNEMONIC(XOR), MNEMONIC(NOT),
                              MNEMONIC(PAND), MNEMONIC(POR), MNEMONIC(PXOR), MNEMONIC(XORPS)});
  return bytewise ? Flow::kBytewise : Flow::kMix;
}

Operation operation_of(const Decoded& d) {
  if (d.is({MNEMONIC(AND), MNEMONIC(TEST)})) return Operation::kAnd;
  if (d.is({MNEMONIC(ADD)})) return Operation::kAdd;
  if (d.is({MNEMONIC(CMP)})) return Operation::kCompare;
  if (d.is({MNEMONIC(LEA)})) return Operation::kAddress;
  if (d.is({MNEMONIC(SHL)})) return Operation::kShiftLeft;
  if (d.is({MNEMONIC(SHR)})) return Operation::kShiftRight;
  if (d.is({MNEMONIC(SAR)})) return Operation::kShiftRightSigned;
  if (d.is({MNEMONIC(ROL)})) return Operation::kRotateLeft;
  if (d.is({MNEMONIC(ROR)})) return Operation::kRotateRight;
  const bool extends = d.is({MNEMONIC(MOVSX), MNEMONIC(MOVSXD), MNEMONIC(CDQE), MNEMONIC(CWDE)});
  return extends ? Operation::kSignExtend : Operation::kOther;
}

// `xor eax, eax` and its kin give a result that does not depend on the register.
bool cancels_its_operands(const Decoded& d) {
  return d.is({MNEMONIC(XOR), MNEMONIC(SUB), MNEMONIC(SBB), MNEMONIC(PXOR), MNEMONIC(XORPS),
               MNEMONIC(XORPD), MNEMONIC(PCMPEQB), MNEMONIC(PCMPEQW), MNEMONIC(PCMPEQD)}) &&
         names_one_register_twice(d);
}

void add_source(Instruction& out, Slice slice) {
  out.reads |= set_of(slice.reg);
  if (slice.size) out.sources.push_back(slice);
}

void add_register(Instruction& out, const Decoded& d, const ZydisDecodedOperand& operand) {
  Slice slice = slice_of(operand.reg.value);
  if (slice.reg == kNoRegister) return;
  const bool hidden = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
  if (hidden && ((out.uses_stack && slice.reg == kRsp) ||
                 (d.in({ZYDIS_CATEGORY_STRINGOP}) && slice.reg != kRax))) {
    out.steps |= set_of(slice.reg);
    return;
  }
  // A bit scan of zero leaves its destination as it was.
  const bool conditional =
      (operand.actions & ZYDIS_OPERAND_ACTION_CONDWRITE) || d.is({MNEMONIC(BSF), MNEMONIC(BSR)});
  if (((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) && !cancels_its_operands(d) &&
       !d.is({MNEMONIC(LEAVE)})) ||
      (conditional && !out.repeats)) {
    Slice read = slice;
    if (is_move(d) || out.float_bytes) read.size = std::min<int>(slice.size, operand.size / 8);
    if (ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_X87) {
      out.x87_operands |= 1 << ZydisRegisterGetId(operand.reg.value);
    }
    add_source(out, read);
  }
  if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
    const bool partial =
        slice.reg < kFirstVector ? slice.size < 4 : operand.size < 128 && !is_move(d);
    out.writes |= set_of(slice.reg);
    if (partial || slice.reg == kOtherState || out.repeats) out.merges |= set_of(slice.reg);
    if (slice.size) out.destinations.push_back(slice);
  }
}

void add_memory(Instruction& out, const Decoded& d, const ZydisDecodedOperand& operand) {
  const Slice base = slice_of(operand.mem.base), index = slice_of(operand.mem.index);
  if (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
    // `lea` into a narrow register drops the upper bytes of its sum.
    const auto width = static_cast<uint8_t>(d.info.operand_width / 8);
    for (Slice slice : {base, index}) add_source(out, {slice.reg, 0, std::min(slice.size, width)});
    out.address = {operand.mem.disp.value, 0, base.reg, index.reg, operand.mem.scale};
    if (operand.mem.base == ZYDIS_REGISTER_RIP)
      out.relative_target = out.next() + operand.mem.disp.value;
    if (base.size == 4 || index.size == 4) out.operation = Operation::kOther;
    return;
  }
  const bool touches = out.effect == Effect::kNone;
  MemoryOperand memory{
      .displacement = operand.mem.disp.value,
      .size = static_cast<uint16_t>(touches ? operand.size / 8 : 1),
      .base = base.reg,
      .index = index.reg,
      .scale = operand.mem.scale,
      .thread_local_base = operand.mem.segment == ZYDIS_REGISTER_FS,
      .narrow = d.info.address_width == 32 && base.size != 8,  // The stack stays wide.
      .reads = touches && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ),
      .writes = touches && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)};
  if (ZydisRegisterGetClass(operand.mem.base) == ZYDIS_REGCLASS_IP) {
    memory.displacement += out.next();
  }
  if (out.uses_stack && memory.base == kRsp && memory.writes) {
    // A push writes below the stack pointer. `pop [rsp]` computes its address after the pop.
    const bool pushes = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    memory.displacement += pushes ? -memory.size : memory.size;
  }
  if (d.is({MNEMONIC(BT), MNEMONIC(BTS), MNEMONIC(BTR), MNEMONIC(BTC)}) &&
      d.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
    memory.bit_index = slice_of(d.operands[1].reg.value).reg;
  }
  out.address_reads |= set_of(memory.base) | set_of(memory.index) | set_of(memory.bit_index);
  out.loads |= memory.reads;
  out.stores |= memory.writes;
  out.memory.push_back(memory);
}

void add_flags(Instruction& out, const Decoded& d) {
  const ZydisAccessedFlags& flags = *d.info.cpu_flags;
  const RegisterSet written =
      flags_of(flags.modified | flags.set_0 | flags.set_1 | flags.undefined);
  out.reads |= flags_of(flags.tested);
  out.writes |= written;
  // A count of zero leaves the flags as they were.
  const bool may_count_zero =
      d.in({ZYDIS_CATEGORY_SHIFT, ZYDIS_CATEGORY_ROTATE}) &&
      (d.operands[d.info.operand_count_visible - 1].type == ZYDIS_OPERAND_TYPE_REGISTER ||
       out.immediate % (d.info.operand_width == 64 ? 64 : 32) == 0);
  // So does Unicorn with those that an x87 comparison should clear.
  if (may_count_zero || out.repeats || d.in({ZYDIS_CATEGORY_X87_ALU})) out.merges |= written;
}

}  // namespace

Instruction decode(std::span<const uint8_t> bytes, Address pc) {
  Decoded d;
  if (!d.parse(bytes)) return {.branch = {pc, pc + 1}, .effect = Effect::kUnsupported};
  Instruction out{.branch = {pc, pc + d.info.length}, .effect = effect_of(d)};
  out.marks_bystander = out.is_mark() && d.info.raw.disp.value == kBystanderCode;
  if (out.effect == Effect::kUnsupported || d.is({MNEMONIC(NOP)})) return out;

  out.unit = unit_of(d);
  out.float_bytes = float_bytes_of(d);
  const std::string_view name = ZydisMnemonicGetString(d.info.mnemonic);
  out.float_divides =
      out.float_bytes && (name.find("div") != name.npos || name.find("sqrt") != name.npos);
  out.flow = flow_of(d);
  out.operation = operation_of(d);
  out.branch.kind = branch_kind_of(d);
  if (out.is_branch() && d.info.raw.imm[0].is_relative) {
    out.relative_target = out.branch.encoded_target = out.next() + d.info.raw.imm[0].value.s;
  }
  out.uses_stack =
      d.in({ZYDIS_CATEGORY_PUSH, ZYDIS_CATEGORY_POP, ZYDIS_CATEGORY_CALL, ZYDIS_CATEGORY_RET}) ||
      d.is({MNEMONIC(LEAVE)});
  out.repeats =
      d.in({ZYDIS_CATEGORY_STRINGOP}) &&
      (d.info.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE));
  if (out.repeats) {
    out.branch.kind = BranchKind::kConditional;
    out.branch.encoded_target = pc;
    out.address_reads |= set_of(kRcx);  // The count decides whether there is an access at all.
  }
  for (const ZydisDecodedOperand& operand : std::span(d.operands, d.info.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) add_register(out, d, operand);
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) add_memory(out, d, operand);
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) out.immediate = operand.imm.value.u;
  }
  out.atomic =
      out.stores && (d.is({MNEMONIC(XCHG)}) || (d.info.attributes & ZYDIS_ATTRIB_HAS_LOCK));
  add_flags(out, d);
  // Zydis lists only some uses of the x87's control and status words, and `flags_of` leaves out
  // the system flags, which hold whatever `popf` puts there.
  const bool pops_flags = d.is({MNEMONIC(POPF), MNEMONIC(POPFQ)});
  const bool x87 = d.info.meta.isa_ext == ZYDIS_ISA_EXT_X87;
  if (x87 || d.is({MNEMONIC(PUSHF), MNEMONIC(PUSHFQ)})) out.reads |= set_of(kOtherState);
  if (x87 || pops_flags) out.writes |= set_of(kOtherState), out.merges |= set_of(kOtherState);
  out.helpers = helpers_of(d, out);
  if (d.is({MNEMONIC(LEA)})) out.needless_reads = out.writes;
  if (d.in({ZYDIS_CATEGORY_SHIFT}) || d.is({MNEMONIC(TEST)}))
    out.needless_reads = set_of(kZeroFlag);
  if (d.is({MNEMONIC(INC), MNEMONIC(DEC)})) out.needless_reads = set_of(kCarryFlag);
  if (d.in({ZYDIS_CATEGORY_STRINGOP})) {
    out.steps |= out.address_reads;
    out.reads &= ~flags_of(ZYDIS_CPUFLAG_ZF);  // `repe` tests the flag that it has just set.
  }
  if (out.effect == Effect::kSyscall) {
    out.writes |= set_of(kRax);
    out.destinations.push_back({kRax, 0, 8});
  }
  return out;
}

std::string disassemble(std::span<const uint8_t> bytes, Address pc) {
  Decoded d;
  if (!d.parse(bytes)) return "(invalid)";
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, true);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                            ZYDIS_PADDING_DISABLED);
  char text[128];
  ZydisFormatterFormatInstruction(&formatter, &d.info, d.operands, d.info.operand_count_visible,
                                  text, sizeof text, pc, nullptr);
  return text;
}

}  // namespace seqct
