#include "machine/support.h"

namespace seqct {
namespace {

#define EXTENSION(name) ZYDIS_ISA_EXT_##name
#define SET(name) ZYDIS_ISA_SET_##name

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

// Whether Unicorn would reach beyond the machine, or the machine would not know what it accesses.
bool is_out_of_scope(const Decoded& d) {
  const bool narrow_indices = d.info.address_width == 32 &&
                              d.in({CATEGORY(GATHER), CATEGORY(AVX2GATHER), CATEGORY(SCATTER)});
  return d.info.attributes & (ZYDIS_ATTRIB_IS_PRIVILEGED | ZYDIS_ATTRIB_HAS_SEGMENT_GS) ||
         d.info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || names_a_segment(d) || narrow_indices ||
         d.in({CATEGORY(SYSTEM), CATEGORY(INTERRUPT), CATEGORY(IO), CATEGORY(IOSTRINGOP),
               CATEGORY(SYSCALL), CATEGORY(SYSRET), CATEGORY(SEGOP)}) ||
         d.is({MNEMONIC(UD0), MNEMONIC(UD1), MNEMONIC(UD2), MNEMONIC(ENTER), MNEMONIC(XLAT),
               MNEMONIC(IRET), MNEMONIC(IRETD), MNEMONIC(IRETQ), MNEMONIC(MASKMOVQ),
               MNEMONIC(MASKMOVDQU), MNEMONIC(VMASKMOVDQU)});
}

bool is_in_avx512(const Decoded& d) {
  constexpr std::string_view kParts[] = {"F_",      "BW_",   "CD_",         "DQ_",
                                         "_BITALG", "_GFNI", "_IFMA",       "_VAES",
                                         "_VBMI",   "_VNNI", "_VPCLMULQDQ", "_VPOPCNTDQ"};
  constexpr std::string_view kPrefix = "AVX512";
  const std::string_view set = ZydisISASetGetString(d.info.meta.isa_set);
  return set.starts_with(kPrefix) && std::ranges::any_of(kParts, [&](std::string_view part) {
           return set.substr(kPrefix.size()).starts_with(part);
         });
}

}  // namespace

std::optional<Isa> level_of(const Decoded& d) {
  // Compilers use `tzcnt` on any processor, since an old one reads it as `bsf`.
  if (d.is({MNEMONIC(TZCNT)})) return Isa::kV1;
  if (d.is({MNEMONIC(CMPXCHG16B)})) return Isa::kV2;
  if (d.is({MNEMONIC(XGETBV)})) return Isa::kV3;
  switch (d.info.meta.isa_ext) {
      // clang-format off
    case EXTENSION(BASE): case EXTENSION(LONGMODE): case EXTENSION(X87): case EXTENSION(MMX):
    case EXTENSION(SSE): case EXTENSION(SSE2): case EXTENSION(PAUSE):
      return Isa::kV1;
    case EXTENSION(SSE3): case EXTENSION(SSSE3): case EXTENSION(SSE4):
      return Isa::kV2;
    case EXTENSION(AES): case EXTENSION(BMI1): case EXTENSION(BMI2): case EXTENSION(ADOX_ADCX):
    case EXTENSION(MOVBE):
      return Isa::kScalarV3;
    case EXTENSION(AVX): case EXTENSION(AVX2): case EXTENSION(AVX2GATHER): case EXTENSION(AVXAES):
    case EXTENSION(FMA): case EXTENSION(F16C): case EXTENSION(LZCNT): case EXTENSION(PCLMULQDQ):
    case EXTENSION(SHA):
      return Isa::kV3;
    // clang-format on
    default:
      const bool has =
          one_of(d.info.meta.isa_set, {SET(GFNI), SET(AVX_GFNI), SET(VAES), SET(VPCLMULQDQ)}) ||
          is_in_avx512(d);
      return has ? std::optional(Isa::kV4) : std::nullopt;
  }
}

bool is_vector(const Decoded& d) {
  bool found = d.is({MNEMONIC(VZEROUPPER), MNEMONIC(VZEROALL)});
  for (const ZydisDecodedOperand& operand : std::span(d.operands, d.info.operand_count_visible)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
    const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.reg.value);
    if (kind == ZYDIS_REGCLASS_MMX) return false;
    found |= one_of(
        kind, {ZYDIS_REGCLASS_XMM, ZYDIS_REGCLASS_YMM, ZYDIS_REGCLASS_ZMM, ZYDIS_REGCLASS_MASK});
  }
  // A conversion from memory to an integer names no vector register.
  return found || name_of(d).find("2si") != std::string::npos || name_of(d).ends_with("2usi");
}

bool only_computes(const Decoded& d) {
  return level_of(d) && !is_out_of_scope(d) &&
         (is_vector(d) ||
          d.is({MNEMONIC(PDEP), MNEMONIC(PEXT), MNEMONIC(BZHI), MNEMONIC(BEXTR), MNEMONIC(BLSI)}));
}

// Unicorn runs some AVX encodings as if they were SSE, with wrong results, so support is decided
// by lists and not by trying. Its floating point records no exceptions in MXCSR.
Executor executor_of(const Decoded& d) {
  const std::optional<Isa> level = level_of(d);
  if (!level || is_out_of_scope(d) || has_ambiguous_prefix(d)) return Executor::kNobody;
  const bool wrong = is_emulated_wrongly(d);
  if ((wrong || *level >= Isa::kV3 || float_bytes_of(d)) && only_computes(d))
    return Executor::kHost;
  const bool lacked =
      *level >= Isa::kV3 && !d.is({MNEMONIC(LZCNT), MNEMONIC(VLDMXCSR), MNEMONIC(VSTMXCSR)});
  return wrong || lacked ? Executor::kNobody : Executor::kUnicorn;
}

int float_bytes_of(const Decoded& d) {
  constexpr std::string_view kOnlyRearrange[] = {
      "mov", "shuf", "unpck", "blend",  "insert",  "extract", "perm",     "broadcast",
      "and", "orp",  "test",  "gather", "scatter", "expand",  "compress", "fld",
      "fst", "fxch", "fchs",  "fabs",   "ffree",   "lddqu"};
  int bytes = 0;  // Of the last such operand, which is a source unless it converts an integer.
  for (const ZydisDecodedOperand& operand : std::span(d.operands, d.info.operand_count)) {
    if (one_of(operand.element_type, {ZYDIS_ELEMENT_TYPE_FLOAT16, ZYDIS_ELEMENT_TYPE_FLOAT32,
                                      ZYDIS_ELEMENT_TYPE_FLOAT64, ZYDIS_ELEMENT_TYPE_FLOAT80})) {
      bytes = operand.element_size / 8;
    }
  }
  const auto in_name = [&](std::string_view part) { return name_of(d).find(part) != part.npos; };
  return bytes && std::ranges::none_of(kOnlyRearrange, in_name) ? bytes : 0;
}

}  // namespace seqct
