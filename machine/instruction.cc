#include "machine/instruction.h"

#include <algorithm>

#include "machine/slices.h"
#include "machine/stub.h"
#include "machine/support.h"

namespace seqct {
namespace {

// As in include/seqct.h.
constexpr int64_t kDeclassifyCode = 0x5ec70001, kSecretCode = 0x5ec70002, kPublicCode = 0x5ec70003,
                  kBystanderCode = 0x5ec70004;

RegisterSet flags_of(ZydisAccessedFlagsMask mask) {
  const auto when = [&](auto flags, uint8_t reg) { return mask & flags ? set_of(reg) : 0; };
  return when(ZYDIS_CPUFLAG_CF, kCarryFlag) | when(ZYDIS_CPUFLAG_OF, kOverflowFlag) |
         when(ZYDIS_CPUFLAG_ZF, kZeroFlag) | when(ZYDIS_CPUFLAG_DF, kDirectionFlag) |
         when(ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF, kOtherFlags);
}

Effect effect_of(const Decoded& d, Executor executor) {
  if (d.is({MNEMONIC(CLFLUSH), MNEMONIC(CLFLUSHOPT)})) return Effect::kFlush;
  if (d.in({ZYDIS_CATEGORY_PREFETCH})) return Effect::kPrefetch;
  if (d.is({MNEMONIC(LFENCE)})) return Effect::kLoadFence;
  if (d.is({MNEMONIC(MFENCE)})) return Effect::kMemoryFence;
  if (d.is({MNEMONIC(CPUID), MNEMONIC(XGETBV)})) return Effect::kCpuid;
  if (d.is({MNEMONIC(RDTSC), MNEMONIC(RDTSCP)})) return Effect::kTimestamp;
  if (d.is({MNEMONIC(SYSCALL)})) return Effect::kSyscall;
  if (d.is({MNEMONIC(NOP)})) {
    const int64_t code = d.info.raw.disp.value;
    if (code == kDeclassifyCode) return Effect::kDeclassify;
    if (code == kSecretCode || code == kBystanderCode) return Effect::kMarkSecret;
    if (code == kPublicCode) return Effect::kMarkPublic;
  }
  return executor == Executor::kNobody ? Effect::kUnsupported : Effect::kNone;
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
               MNEMONIC(PUSH), MNEMONIC(POP), MNEMONIC(LEAVE), MNEMONIC(VMOVAPS), MNEMONIC(VMOVUPS),
               MNEMONIC(VMOVAPD), MNEMONIC(VMOVUPD), MNEMONIC(VMOVD), MNEMONIC(VMOVQ)}) ||
         name_of(d).starts_with("vmovdq") || name_of(d).starts_with("kmov") ||
         (d.in({ZYDIS_CATEGORY_STRINGOP}) && !d.info.cpu_flags->modified);
}

Unit unit_of(const Decoded& d) {
  if (d.is({MNEMONIC(DIV), MNEMONIC(IDIV)})) return Unit::kDivider;
  if (d.is({MNEMONIC(MUL), MNEMONIC(IMUL), MNEMONIC(MULX)})) return Unit::kMultiplier;
  if (is_move(d)) return Unit::kMove;
  if (one_of(d.info.meta.isa_ext,
             {ZYDIS_ISA_EXT_BASE, ZYDIS_ISA_EXT_LONGMODE, ZYDIS_ISA_EXT_BMI1, ZYDIS_ISA_EXT_BMI2,
              ZYDIS_ISA_EXT_ADOX_ADCX, ZYDIS_ISA_EXT_LZCNT})) {
    return Unit::kInteger;
  }
  const bool slow = float_bytes_of(d) ||
                    d.in({ZYDIS_CATEGORY_X87_ALU, ZYDIS_CATEGORY_CONVERT, CATEGORY(AES),
                          CATEGORY(VAES), CATEGORY(SHA), CATEGORY(IFMA)}) ||
                    name_of(d).find("mul") != std::string::npos;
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
  const bool halves = (out.reads | out.writes) & kVectorRegisters &&
                      d.info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
  return constant + relative + extends + halves + out.uses_stack + d.is({MNEMONIC(POP)}) +
         2 * (out.unit == Unit::kMultiplier) + 2 * out.repeats;
}

Flow flow_of(const Decoded& d) {
  if (d.is({MNEMONIC(XCHG)})) return Flow::kSwap;
  if (d.is({MNEMONIC(LDMXCSR), MNEMONIC(STMXCSR), MNEMONIC(VLDMXCSR), MNEMONIC(VSTMXCSR)}))
    return Flow::kMxcsr;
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
  if (d.is({MNEMONIC(ADD), MNEMONIC(INC)})) return Operation::kAdd;
  if (d.is({MNEMONIC(ADC), MNEMONIC(ADCX), MNEMONIC(ADOX)})) return Operation::kAddWithCarry;
  if (d.is({MNEMONIC(CMP)})) return Operation::kCompare;
  if (d.is({MNEMONIC(LEA)})) return Operation::kAddress;
  if (d.is({MNEMONIC(SHL), MNEMONIC(SHLX)})) return Operation::kShiftLeft;
  if (d.is({MNEMONIC(SHR), MNEMONIC(SHRX)})) return Operation::kShiftRight;
  if (d.is({MNEMONIC(SAR), MNEMONIC(SARX)})) return Operation::kShiftRightSigned;
  if (d.is({MNEMONIC(ROL)})) return Operation::kRotateLeft;
  if (d.is({MNEMONIC(ROR), MNEMONIC(RORX)})) return Operation::kRotateRight;
  if (d.is({MNEMONIC(BSF), MNEMONIC(TZCNT)})) return Operation::kLowestSetBit;
  const bool extends = d.is({MNEMONIC(MOVSX), MNEMONIC(MOVSXD), MNEMONIC(CDQE), MNEMONIC(CWDE)});
  return extends ? Operation::kSignExtend : Operation::kOther;
}

void add_source(Instruction& out, Slice slice) {
  out.reads |= set_of(slice.reg);
  if (slice.size) out.sources.push_back(slice);
}

void add_register(Instruction& out, const Decoded& d, const ZydisDecodedOperand& operand) {
  Slice slice = slice_of(operand.reg.value);
  if (slice.reg == kNoRegister || (is_write_mask(operand) && slice.reg == kFirstMask)) return;
  const bool hidden = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
  if (hidden && ((out.uses_stack && slice.reg == kRsp) ||
                 (d.in({ZYDIS_CATEGORY_STRINGOP}) && slice.reg != kRax))) {
    out.steps |= set_of(slice.reg);
    return;
  }
  // A bit scan of zero leaves its destination as it was.
  const bool conditional =
      (operand.actions & ZYDIS_OPERAND_ACTION_CONDWRITE) || d.is({MNEMONIC(BSF), MNEMONIC(BSR)});
  const bool named_read = operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ;
  const bool merged = &operand == d.operands && d.info.avx.mask.mode == ZYDIS_MASK_MODE_MERGING &&
                      slice.reg < kFirstMask;
  if ((named_read && !ignores(d, operand) && !d.is({MNEMONIC(LEAVE)})) || merged ||
      (conditional && !out.repeats)) {
    Slice read = slice;
    if (is_move(d) || out.float_bytes) read.size = std::min<int>(slice.size, operand.size / 8);
    if (out.float_bytes && read.size == kXmmSize && is_scalar_arithmetic(d)) {
      read.size = only_fills_upper_lanes(d, operand) ? 0 : operand.element_size / 8;
    }
    if (ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_X87) {
      out.x87_operands |= 1 << ZydisRegisterGetId(operand.reg.value);
    }
    add_source(out, read);
  }
  if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
    const bool partial = slice.reg < kFirstVector
                             ? slice.size < 4
                             : operand.size < 128 && !is_move(d) &&
                                   d.info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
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
      .index = operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB ? uint8_t{kNoRegister} : index.reg,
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
  out.address_reads |= set_of(memory.base) | set_of(index.reg) | set_of(memory.bit_index);
  out.loads |= memory.reads;
  out.stores |= memory.writes;
  out.memory.push_back(memory);
}

// Returns false if the instruction needs a stub, and cannot have one.
bool add_stub(Instruction& out, const Decoded& d, Executor executor) {
  out.on_host = executor == Executor::kHost;
  if (!out.on_host && !is_vector(d)) return true;
  out.stub = Stub::of(d, out.operand_registers);
  if (!out.stub) return !out.on_host;
  for (int number = 0;
       const ZydisDecodedOperand& operand : std::span(d.operands, d.info.operand_count)) {
    if (has_value(operand)) out.ignored_operands |= ignores(d, operand) << number++;
  }
  out.by_element = out.stub->memory_element_size;
  if (out.by_element) out.address_reads |= set_of(out.operand_registers[out.stub->mask]);
  if (out.stub->kind == Stub::Kind::kZeroAll)
    out.writes = set_of(kCarryFlag) - set_of(kFirstVector);
  return true;
}

void add_flags(Instruction& out, const Decoded& d) {
  const ZydisAccessedFlags& flags = *d.info.cpu_flags;
  const RegisterSet written =
      flags_of(flags.modified | flags.set_0 | flags.set_1 | flags.undefined);
  out.reads |= flags_of(flags.tested);
  out.reads_only_sign = flags.tested == ZYDIS_CPUFLAG_SF;
  out.writes |= written;
  // A count of zero leaves the flags as they were.
  const bool may_count_zero =
      d.in({ZYDIS_CATEGORY_SHIFT, ZYDIS_CATEGORY_ROTATE}) &&
      (d.operands[d.info.operand_count_visible - 1].type == ZYDIS_OPERAND_TYPE_REGISTER ||
       out.immediate % (d.info.operand_width == 64 ? 64 : 32) == 0);
  // So does Unicorn with those that an x87 comparison should clear.
  if (may_count_zero || out.repeats || d.in({ZYDIS_CATEGORY_X87_ALU})) out.merges |= written;
  // And with those that x86 leaves undefined here, or when a rotation comes full circle.
  if (d.is({MNEMONIC(RCL), MNEMONIC(RCR)})) out.merges |= written;
  if (d.is({MNEMONIC(BT), MNEMONIC(BTS), MNEMONIC(BTR), MNEMONIC(BTC), MNEMONIC(DIV),
            MNEMONIC(IDIV)}))
    out.merges |= flags_of(flags.undefined);
}

PlainForm plain_form_of(const Instruction& in) {
  constexpr RegisterSet kStatus = set_of(kDirectionFlag) - set_of(kCarryFlag);
  const auto is_word = [](int size) { return one_of(size, {1, 2, 4, 8}); };
  PlainForm form{true};
  const auto take = [&](auto& parts, const auto& slices) {
    form.exists &= slices.size() <= parts.size();
    for (size_t i = 0; i < slices.size() && form.exists; ++i) {
      form.exists = slices[i].reg < kFirstVector && !slices[i].offset && is_word(slices[i].size);
      parts[i] = {slices[i].reg, slices[i].size};
    }
  };
  take(form.sources, in.sources);
  take(form.destinations, in.destinations);
  form.flags_read = in.reads >> kCarryFlag, form.flags_written = in.writes >> kCarryFlag;
  for (const MemoryOperand& operand : in.memory) {
    form.exists &= is_word(operand.size) && operand.bit_index == kNoRegister;
  }
  const bool leaves_frame = in.uses_stack && in.address_reads == set_of(kRbp);
  form.exists &=
      in.effect == Effect::kNone && (in.flow == Flow::kMix || in.flow == Flow::kBytewise) &&
      in.operation != Operation::kLowestSetBit && !in.is_variable_time() &&
      !(in.stub && in.stub->is_vector) && in.memory.size() == (in.loads || in.stores) &&
      !((in.reads | in.writes) & ~(kGeneralRegisters | kStatus)) && !(in.merges & kStatus) &&
      !(in.steps & ~set_of(kRsp)) && !leaves_frame && !in.reads_only_sign && !in.branch.is_call();
  return form;
}

}  // namespace

Instruction decode(std::span<const uint8_t> bytes, Address pc) {
  Decoded d;
  if (!d.parse(bytes)) return {.branch = {pc, pc + 1}, .effect = Effect::kUnsupported};
  const Executor executor = executor_of(d);
  Instruction out{.branch = {pc, pc + d.info.length}, .effect = effect_of(d, executor)};
  if (out.effect != Effect::kUnsupported) out.level = level_of(d).value_or(Isa::kV1);
  if (out.effect == Effect::kNone && !add_stub(out, d, executor)) {
    out.effect = Effect::kUnsupported;
    if (out.level <= host_level()) out.level = Isa::kV1;
  }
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
  if (d.is({MNEMONIC(INC)})) out.immediate = 1;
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
  out.plain = plain_form_of(out);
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
