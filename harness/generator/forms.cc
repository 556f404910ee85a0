#include "harness/generator/forms.h"

#include "harness/generator/operands.h"

namespace seqct {
namespace {

// How an operand is chosen. It has the row's width, but a vector register has at least 16 bytes.
enum Role : uint8_t {
  kResult,
  kWideResult,  // Of eight bytes.
  kUpdated,     // A source that the result replaces.
  kSource,
  kSourceOrLoaded,
  kSourceOrConstant,
  kAnySource,
  kConstant,
  kBitCount,
  kBitCountOrCl,
  kSelector,  // An immediate byte that picks lanes.
  kLoaded,
  kStored,
  kModified,    // Memory that is read and written.
  kPrefetched,  // Memory of which only the address matters,
  kFlushed,     // and that Zydis takes for a whole line.
  kVectorResult,
  kVectorUpdated,
  kVectorSource,
  kVectorSourceOrLoaded,
  // Vector registers that hold finite numbers. Simulators differ in which NaN they pass on.
  kNumbersUpdated,
  kNumbers,
};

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

  bool has(Role role) const { return std::ranges::count(operands, role); }
  bool serves(Purpose purpose) const;
};

constexpr auto kAligned = Alignment::kNatural;
constexpr auto kLock = ZYDIS_ATTRIB_HAS_LOCK;

// Both backends run each of these, with the host's results. None reads a flag, or faults.
// gem5 24.0 gets `pshuflw` from memory and the 32-bit `popcnt` wrong.
std::vector<Form> make_forms() {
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

const std::vector<Form>& forms() {
  static const std::vector<Form> all = make_forms();
  return all;
}

bool Form::serves(Purpose purpose) const {
  switch (purpose) {
    case Purpose::kLoad:
      return has(kLoaded) || (has(kModified) && (has(kUpdated) || hidden_result));
    case Purpose::kStore:
      return has(kStored) || has(kModified);
    case Purpose::kAccess:
      return has(kLoaded) || serves(Purpose::kStore) || has(kPrefetched) || has(kFlushed);
    default:
      return true;
  }
}

Operand made_finite(Writer& w, Operand numbers) {
  w.emit(M(ANDPS), {numbers, mem(16, sandbox::kFiniteMask)});
  return numbers;
}

Operand choose(Writer& w, Role role, int bytes, Alignment alignment) {
  const int vector_bytes = std::max(bytes, 16);
  const auto one_of = [&](Role usual, int percent, Role other) {
    return choose(w, w.random.percent(percent) ? other : usual, bytes, alignment);
  };
  switch (role) {
    case kResult:
      return reg(destination(w), bytes);
    case kWideResult:
      return reg(destination(w));
    case kUpdated:
      return reg(w.result_in(source(w)), bytes);
    case kSource:
      return reg(source(w), bytes);
    case kSourceOrLoaded:
      return one_of(kSource, 25, kLoaded);
    case kSourceOrConstant:
      return one_of(kSource, 40, kConstant);
    case kAnySource:
      return any_source(w, bytes);
    case kConstant:
      return constant(w, bytes);
    case kBitCountOrCl:
      if (w.random.percent(20)) return reg(kRcx, 1);
      [[fallthrough]];
    case kBitCount:
      return imm(w.random.between(1, 8 * bytes - 1));
    case kSelector:
      return imm(w.random.between(0, 255));
    case kLoaded:
    case kPrefetched:
      return loaded(w, bytes, alignment);
    case kStored:
    case kModified:
      return stored(w, bytes, alignment);
    case kFlushed: {
      Operand line = loaded(w, 1);
      line.mem.size = kLineSize;
      return line;
    }
    case kVectorResult:
      return vector_destination(w, vector_bytes);
    case kVectorUpdated:
      return vector_updated(w, vector_bytes);
    case kVectorSource:
      return vector_source(w, vector_bytes);
    case kVectorSourceOrLoaded:
      return one_of(kVectorSource, 35, kLoaded);
    case kNumbersUpdated:
      return made_finite(w, vector_updated(w, vector_bytes));
    case kNumbers:
      return made_finite(w, vector_source(w, vector_bytes));
  }
  throw std::logic_error("an operand has no role");
}

}  // namespace

int weight_of_forms(const Writer& w) {
  int total = 0;
  for (const Form& form : forms()) total += w.weight(form.weight, form.family);
  return total;
}

void write_form(Writer& w, Purpose purpose) {
  const Form& form = pick_weighted(w.random, forms(), [&](const Form& each) {
    return each.serves(purpose) ? w.weight(each.weight, each.family) : 0;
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
