#include "harness/generator/forms.h"

#include <bitset>

#include "harness/generator/roles.h"

namespace seqct {
namespace {

using enum Family;

struct Form {
  int weight;
  Family family;
  std::vector<ZydisMnemonic> mnemonics;
  std::vector<int> widths;  // In bytes.
  std::vector<Role> operands;
  Alignment alignment = Alignment::kAny;
  ZydisInstructionAttributes prefixes = 0;
  std::optional<Gpr> hidden_result;
  // `forms` fills these in.
  Isa level = Isa::kV1;
  std::bitset<static_cast<size_t>(Purpose::kCount)> purposes;

  bool has(Role role) const { return std::ranges::count(operands, role); }
  bool loads() const {
    return has(kLoaded) || has(kLoadedWord) || has(kGathered4) || has(kGathered8);
  }
  bool serves(Purpose purpose) const;
};

constexpr auto kAligned = Alignment::kNatural;
constexpr auto kLock = ZYDIS_ATTRIB_HAS_LOCK;

// Both backends run each of these, with the host's results. None reads a flag, or faults.
// gem5 24.0 gets `pshuflw` from memory and the 32-bit `popcnt` wrong.
std::vector<Form> sse2_forms() {
  const std::vector<int> any = {1, 2, 4, 4, 8, 8, 8, 8}, wide = {4, 8, 8}, narrow = {1, 2};
  const std::vector arithmetic = {M(ADD), M(ADD), M(SUB), M(XOR), M(XOR), M(AND), M(OR)};
  const std::vector unaligned_moves = {M(MOVDQU), M(MOVUPS), M(MOVUPD)};
  const std::vector aligned_moves = {M(MOVDQA), M(MOVAPS), M(MOVAPD)};
  // clang-format off
  return {
    {40, kInteger, {M(MOV)}, wide, {kResult, kLoaded}},
    {3, kInteger, {M(MOV)}, narrow, {kResult, kLoaded}},
    {11, kInteger, {M(MOVZX), M(MOVSX)}, narrow, {kWideResult, kLoaded}},
    {1, kInteger, {M(MOVSXD)}, {4}, {kWideResult, kLoaded}},
    {21, kInteger, {M(MOV)}, any, {kStored, kSourceOrConstant}},
    {1, kInteger, {M(MOVNTI)}, wide, {kStored, kSource}},
    {6, kInteger, arithmetic, any, {kModified, kSourceOrConstant}},
    {1, kInteger, {M(NOT), M(NEG), M(INC), M(DEC)}, any, {kModified}},
    {26, kInteger, arithmetic, any, {kResult, kAnySource}},
    {4, kInteger, {M(MOV)}, any, {kResult, kAnySource}},
    {6, kInteger, {M(NOT), M(NEG), M(INC), M(DEC)}, any, {kUpdated}},
    {2, kInteger, {M(BSWAP)}, wide, {kUpdated}},
    {14, kInteger, {M(SHL), M(SHR), M(SAR), M(ROL), M(ROR)}, wide, {kUpdated, kBitCountOrCl}},
    {1, kInteger, {M(SHLD), M(SHRD)}, wide, {kUpdated, kSource, kBitCount}},
    {1, kInteger, {M(BTS), M(BTR), M(BTC)}, wide, {kUpdated, kBitCount}},
    {1, kInteger, {M(POPCNT)}, {8}, {kResult, kSourceOrLoaded}},
    {1, kInteger, {M(XCHG)}, wide, {kResult, kSource}},
    {5, kInteger, {M(IMUL)}, wide, {kResult, kSourceOrLoaded}},
    {4, kInteger, {M(IMUL)}, wide, {kResult, kSourceOrLoaded, kConstant}},
    {3, kInteger, {M(MUL), M(IMUL)}, wide, {kSourceOrLoaded}, {}, {}, kRax},
    {2, kInteger, {M(LFENCE), M(LFENCE), M(MFENCE), M(SFENCE)}, {0}, {}},

    {8, kVector, unaligned_moves, {16}, {kVectorResult, kLoaded}},
    {3, kVector, aligned_moves, {16}, {kVectorResult, kLoaded}, kAligned},
    {2, kVector, {M(MOVQ), M(MOVSD), M(MOVLPS), M(MOVHPS)}, {8}, {kVectorResult, kLoaded}},
    {1, kVector, {M(MOVD), M(MOVSS)}, {4}, {kVectorResult, kLoaded}},
    {5, kVector, unaligned_moves, {16}, {kStored, kVectorSource}},
    {2, kVector, {M(MOVDQA), M(MOVAPS), M(MOVNTDQ)}, {16}, {kStored, kVectorSource}, kAligned},
    {1, kVector, {M(MOVQ), M(MOVSD), M(MOVHPS)}, {8}, {kStored, kVectorSource}},
    {1, kVector, {M(MOVD), M(MOVSS)}, {4}, {kStored, kVectorSource}},
    {2, kVector, {M(MOVQ)}, {8}, {kVectorResult, kSource}},
    {1, kVector, {M(PMOVMSKB), M(MOVMSKPS)}, {4}, {kResult, kVectorSource}},
    {3, kVector, {M(PXOR), M(PAND), M(POR), M(PANDN), M(XORPS), M(ANDPD)}, {16},
     {kVectorUpdated, kVectorSourceOrLoaded}, kAligned},
    {3, kVector, {M(PADDB), M(PADDD), M(PADDQ), M(PSUBW), M(PCMPEQB), M(PCMPGTD), M(PMINUB)}, {16},
     {kVectorUpdated, kVectorSourceOrLoaded}, kAligned},
    {2, kVector, {M(PMULUDQ), M(PMULLW), M(PMULHW)}, {16},
     {kVectorUpdated, kVectorSourceOrLoaded}, kAligned},
    {1, kVector, {M(PUNPCKLBW), M(PUNPCKHDQ), M(PUNPCKHQDQ), M(UNPCKHPS), M(PACKSSDW)}, {16},
     {kVectorUpdated, kVectorSource}},
    {2, kVector, {M(PSHUFD), M(PSHUFD), M(SHUFPS)}, {16},
     {kVectorResult, kVectorSourceOrLoaded, kSelector}, kAligned},
    {2, kVector, {M(PSLLD), M(PSRLQ), M(PSRAW), M(PSLLDQ), M(PSRLDQ)}, {2},
     {kVectorUpdated, kBitCount}},

    // A locked access that crosses a line would stop the whole host when tests run it there.
    {2, kAtomic, arithmetic, any, {kModified, kSourceOrConstant}, kAligned, kLock},
    {1, kAtomic, {M(INC), M(DEC), M(NOT)}, any, {kModified}, kAligned, kLock},
    {3, kAtomic, {M(XADD)}, any, {kModified, kUpdated}, kAligned, kLock},
    {3, kAtomic, {M(XCHG)}, any, {kModified, kUpdated}, kAligned},
    {2, kAtomic, {M(CMPXCHG)}, {8}, {kModified, kSource}, kAligned, kLock, kRax},

    // gem5 ignores the other prefetches, and ends `clflush` with a fence that cuts wrong paths short.
    {7, kHint, {M(PREFETCHT0)}, {1}, {kPrefetched}},
    {5, kHint, {M(CLFLUSHOPT)}, {1}, {kFlushed}},

    {2, kVariableTime, {M(ADDPS), M(SUBPD), M(MULPS), M(MULPD), M(MAXPS), M(ADDSD), M(MULSS)}, {16},
     {kNumbersUpdated, kNumbers}},
    {2, kVariableTime, {M(DIVSS), M(DIVSD), M(DIVPS), M(SQRTSD), M(SQRTPS)}, {16},
     {kNumbersUpdated, kNumbers}},
    {1, kVariableTime, {M(CVTSI2SD)}, {4}, {kVectorResult, kSourceOrLoaded}},
    {1, kVariableTime, {M(CVTTSD2SI), M(CVTTSS2SI)}, wide, {kResult, kNumbers}},
    {1, kVariableTime, {M(UCOMISD), M(COMISS)}, {16}, {kNumbers, kNumbers}},
  };
  // clang-format on
}

// Only the embedded core runs the rest. `sha256rnds2` would read xmm0, which is crypto code's.
std::vector<Form> v3_forms() {
  const std::vector<int> wide = {4, 8, 8}, avx = {16, 32, 32, 32};
  const std::vector<Role> combines = {kVectorResult, kVectorSource, kVectorSourceOrLoaded};
  const std::vector masked_moves = {M(VPMASKMOVD), M(VPMASKMOVQ), M(VMASKMOVPS)};
  // clang-format off
  return {
    {3, kInteger, {M(ANDN), M(PDEP), M(PEXT)}, wide, {kResult, kSource, kSourceOrLoaded}},
    {3, kInteger, {M(SHLX), M(SHRX), M(SARX), M(BZHI), M(BEXTR)}, wide,
     {kResult, kSourceOrLoaded, kSource}},
    {2, kInteger, {M(RORX)}, wide, {kResult, kSourceOrLoaded, kBitCount}},
    {2, kInteger, {M(BLSI), M(BLSR), M(BLSMSK), M(LZCNT)}, wide, {kResult, kSourceOrLoaded}},
    {3, kInteger, {M(MULX)}, wide, {kResult, kResult, kSourceOrLoaded}},
    {1, kInteger, {M(MOVBE)}, wide, {kResult, kLoaded}},
    {1, kInteger, {M(MOVBE)}, wide, {kStored, kSource}},

    {9, kVector, {M(VMOVDQU), M(VMOVUPS), M(VLDDQU)}, avx, {kVectorResult, kLoaded}},
    {2, kVector, {M(VMOVDQA), M(VMOVAPS), M(VMOVNTDQA)}, avx, {kVectorResult, kLoaded}, kAligned},
    {1, kVector, {M(VPBROADCASTQ)}, avx, {kVectorResult, kLoadedWord}},
    {9, kVector, {M(VMOVDQU), M(VMOVUPS)}, avx, {kStored, kVectorSource}},
    {2, kVector, {M(VMOVDQA), M(VMOVNTDQ)}, avx, {kStored, kVectorSource}, kAligned},
    {3, kVector, masked_moves, avx, {kVectorResult, kSignMask, kLoaded}},
    {3, kVector, masked_moves, avx, {kStored, kSignMask, kVectorSource}},
    {3, kVector, {M(VPGATHERDD), M(VGATHERDPS)}, avx, {kVectorResult, kGathered4, kSignMask}},
    {3, kVector, {M(VPGATHERQQ)}, avx, {kVectorResult, kGathered8, kSignMask}},
    {4, kVector, {M(VPXOR), M(VPAND), M(VPADDD), M(VPSUBQ), M(VPCMPEQB), M(VPSLLVD)}, avx, combines},
    {3, kVector, {M(VPMULUDQ), M(VPMULHW), M(VPSHUFB), M(VPUNPCKHQDQ)}, avx, combines},
    {2, kVector, {M(VPALIGNR), M(VPBLENDD), M(VPERM2I128)}, {32},
     {kVectorResult, kVectorSource, kVectorSourceOrLoaded, kSelector}},
    {1, kVector, {M(VPERMQ), M(VPSHUFD)}, {32}, {kVectorResult, kVectorSourceOrLoaded, kSelector}},
    {1, kVector, {M(VINSERTI128)}, {32}, {kVectorResult, kVectorSource, kLaneSource, kSelector}},
    {1, kVector, {M(VPMOVMSKB), M(VMOVMSKPS)}, {4}, {kResult, kVectorSource}},
    {1, kVector, {M(VZEROUPPER)}, {0}, {}},
    {3, kVector, {M(AESENC), M(AESENCLAST), M(AESDEC), M(AESIMC)}, {16},
     {kVectorUpdated, kVectorSourceOrLoaded}, kAligned},
    {1, kVector, {M(VAESENC), M(VAESDECLAST)}, {16}, combines},
    {3, kVector, {M(PCLMULQDQ), M(PCLMULQDQ), M(AESKEYGENASSIST), M(SHA1RNDS4)}, {16},
     {kVectorUpdated, kVectorSourceOrLoaded, kSelector}, kAligned},
    {2, kVector, {M(SHA256MSG1), M(SHA256MSG2), M(SHA1NEXTE)}, {16},
     {kVectorUpdated, kVectorSourceOrLoaded}, kAligned},

    {2, kVariableTime, {M(VADDPS), M(VMULPD), M(VDIVPS), M(VFMADD231PD)}, avx, combines},
  };
  // clang-format on
}

std::vector<Form> v4_forms() {
  const std::vector<int> any = {16, 32, 64, 64};
  const std::vector moves = {M(VMOVDQU8), M(VMOVDQU16), M(VMOVDQU32), M(VMOVDQU64)};
  // clang-format off
  return {
    {12, kVector, moves, {64}, {kVectorResult, kNoMask, kLoaded}},
    {3, kVector, {M(VMOVDQA64)}, {64}, {kVectorResult, kNoMask, kLoaded}, kAligned},
    {16, kVector, moves, {64}, {kStored, kNoMask, kVectorSource}},
    {4, kVector, {M(VMOVDQA64)}, {64}, {kStored, kNoMask, kVectorSource}, kAligned},
    {3, kVector, moves, any, {kVectorUpdated, kMask, kLoaded}},
    {3, kVector, moves, any, {kStored, kMask, kVectorSource}},
    {1, kVector, {M(VPEXPANDD), M(VPEXPANDQ)}, any, {kVectorUpdated, kMask, kLoaded}},
    {1, kVector, {M(VPCOMPRESSD), M(VPCOMPRESSQ)}, any, {kStored, kMask, kVectorSource}},
    {2, kVector, {M(VPGATHERDD)}, any, {kVectorResult, kMask, kGathered4}},
    {1, kVector, {M(VPGATHERQQ)}, any, {kVectorResult, kMask, kGathered8}},
    {2, kVector, {M(VPSCATTERDD)}, any, {kScattered4, kMask, kVectorSource}},
    {1, kVector, {M(VPSCATTERQQ)}, any, {kScattered8, kMask, kVectorSource}},
    {3, kVector, {M(VPXORQ), M(VPADDD), M(VPROLVD), M(VPERMB), M(VPMADD52LUQ), M(VGF2P8MULB)}, {64},
     {kVectorUpdated, kMask, kVectorSource, kVectorSourceOrLoaded}},
    {2, kVector, {M(VAESENC), M(VAESDEC)}, {64},
     {kVectorResult, kVectorSource, kVectorSourceOrLoaded}},
    {1, kVector, {M(VPCLMULQDQ)}, {64},
     {kVectorResult, kVectorSource, kVectorSourceOrLoaded, kSelector}},
    {2, kVector, {M(VPTERNLOGD), M(VALIGNQ), M(VGF2P8AFFINEQB)}, {64},
     {kVectorUpdated, kNoMask, kVectorSource, kVectorSourceOrLoaded, kSelector}},
  };
  // clang-format on
}

const std::vector<Form>& forms() {
  static const std::vector<Form> all = [] {
    std::vector<Form> joined;
    for (const auto& [level, table] :
         {std::pair(Isa::kV1, sse2_forms()), {Isa::kV3, v3_forms()}, {Isa::kV4, v4_forms()}}) {
      for (Form form : table) {
        form.level = level;
        for (size_t each = 0; each < form.purposes.size(); ++each) {
          form.purposes[each] = form.serves(static_cast<Purpose>(each));
        }
        joined.push_back(form);
      }
    }
    return joined;
  }();
  return all;
}

bool Form::serves(Purpose purpose) const {
  switch (purpose) {
    case Purpose::kLoad:
      return loads() || (has(kModified) && (has(kUpdated) || hidden_result));
    case Purpose::kStore:
      return has(kStored) || has(kModified) || has(kScattered4) || has(kScattered8);
    case Purpose::kAccess:
      return loads() || serves(Purpose::kStore) || has(kPrefetched) || has(kFlushed);
    default:
      return true;
  }
}

int weight_of(const Form& form, const Writer& w) {
  return form.level <= w.level ? w.weight(form.weight, form.family) : 0;
}

}  // namespace

int weight_of_forms(const Writer& w) {
  int total = 0;
  for (const Form& form : forms()) total += weight_of(form, w);
  return total;
}

void write_form(Writer& w, Purpose purpose) {
  const Form& form = pick_weighted(w.random, forms(), [&](const Form& each) {
    return each.purposes[static_cast<size_t>(purpose)] ? weight_of(each, w) : 0;
  });
  const int bytes = w.random.pick(form.widths);
  // Sources come first, since choosing a destination changes what the latest result is.
  std::vector<Operand> operands(form.operands.size());
  for (size_t i = operands.size(); i--;) {
    operands[i] = choose(w, form.operands[i], bytes, form.alignment);
  }
  w.add(encode(w.random.pick(form.mnemonics), operands, form.prefixes));
  if (form.hidden_result) w.result_in(*form.hidden_result);
}

}  // namespace seqct
