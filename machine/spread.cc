#include "machine/spread.h"

#include <fnmatch.h>
#include <functional>

#include <vector>

#include "machine/support.h"

namespace seqct {
namespace {

using enum Spread::Kind;
using enum Spread::Bits;
using enum Spread::Control;

// For `Spread::lane`: as the last letters of the mnemonic say.
constexpr uint8_t kBySuffix = 0xff;

struct Rule {
  std::vector<const char*> patterns;  // Of mnemonics, without the `v` of AVX.
  Spread spread;
};

// The first that matches holds. contracts_test.cc tries each against the processor.
const Rule kRules[] = {
    {{"pandn", "pandn[dq]", "andnp[sd]", "kandn?"}, {kLanes, 1, kAndNot}},
    {{"pand", "pand[dq]", "andp[sd]", "kand?"}, {kLanes, 1, kAnd}},
    {{"por", "por[dq]", "pxor*", "orp[sd]", "xorp[sd]", "pternlog?", "kor?", "kx*or?", "knot?"},
     {kLanes, 1, kInPlace}},
    {{"*movmsk*", "pmovsx*", "pmov?2m", "pmovm2?", "kshift*"}, {kMix, 0, kCopied}},
    {{"pshufb", "permilp?", "*blendv*"}, {kPermutation, kBySuffix, kMixed, kLast}},
    {{"perm[bwdq]", "permp?", "permt2*", "*maskmov*"}, {kPermutation, kBySuffix, kMixed, kSecond}},
    {{"permi2*"}, {kPermutation, kBySuffix, kMixed, kFirst}},
    {{"*blendm*"}, {kPermutation, kBySuffix, kMixed, kMask}},
    {{"*compress*", "*expand*"}, {kPermutation, 0, kMixed, kMask}},
    {{"mov*", "lddqu", "kmov?", "kunpck*", "*unpck*", "pmovzx*", "pmov[wdq][bwd]", "*broadcast*",
      "pinsr?", "pextr?", "insert*", "extract*", "pshuf[dlh]*", "shuf*", "*blend*", "perm2*",
      "palignr", "align[dq]", "ps[lr]ldq"},
     {kPermutation}},
    {{"ps[lr][la][wdq]"}, {kLanes, kBySuffix, kCopied, kLast}},
    {{"pro[lr][dq]", "psh[lr]d[wdq]"}, {kLanes, kBySuffix, kCopied}},
    {{"pmul*dq", "psadbw", "pmadd52*", "gf2p8affine*", "pmultishiftqb"}, {kLanes, 8}},
    {{"pmaddwd", "pdp*"}, {kLanes, 4}},
    {{"aes*", "pclmul*", "pack*", "phadd*", "phsub*", "haddp?", "hsubp?"}, {kLanes, 16}},
    {{"pcmp[bwdq]", "pcmpu?",  "pcmpeq?",      "pcmpgt?",   "ptestm?",    "ptestnm?", "cmpp?",
      "padd*",      "psub*",   "pmul*",        "pmaddubsw", "pmin*",      "pmax*",    "pabs?",
      "pavg?",      "psign?",  "ps[lr][la]v?", "pro[lr]v?", "psh[lr]dv?", "popcnt?",  "plzcnt?",
      "gf2p8mulb",  "add*p?",  "subp?",        "mulp?",     "divp?",      "minp?",    "maxp?",
      "sqrtp?",     "roundp?", "f*m*[123]p?"},
     {kLanes, kBySuffix}},
};

std::string_view stem_of(const Decoded& d) {
  const std::string_view name = name_of(d);
  return name.substr(name.starts_with('v'));
}

bool matches(const Decoded& d, const std::vector<const char*>& patterns) {
  const char* stem = stem_of(d).data();
  return std::ranges::any_of(patterns, [&](const char* each) { return !fnmatch(each, stem, 0); });
}

uint8_t lane_by_suffix(std::string_view stem) {
  if (stem.ends_with("ps")) return 4;
  if (stem.ends_with("pd") && stem != "pcmpd") return 8;
  return 1 << std::string_view("bwdq").find(stem.back());
}

// Its position among the operands, not counting an EVEX mask.
int position_of(const Decoded& d, const ZydisDecodedOperand& operand) {
  return std::count_if(d.operands, &operand, std::not_fn(is_write_mask));
}

const ZydisDecodedOperand& operand_at(const Decoded& d, int position) {
  return d.operands[position + (position && is_write_mask(d.operands[1]))];
}

bool is_same_register(const ZydisDecodedOperand& a, const ZydisDecodedOperand& b) {
  return a.type == ZYDIS_OPERAND_TYPE_REGISTER && b.type == a.type && a.reg.value == b.reg.value;
}

}  // namespace

bool is_scalar_arithmetic(const Decoded& d) {
  const std::string_view stem = stem_of(d);
  return (stem.ends_with("ss") || stem.ends_with("sd")) && is_vector(d) && float_bytes_of(d) &&
         (d.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
         ZydisRegisterGetClass(d.operands[0].reg.value) == ZYDIS_REGCLASS_XMM;
}

Spread spread_of(const Decoded& d) {
  const std::string_view stem = stem_of(d);
  if (is_scalar_arithmetic(d)) return {kScalar, static_cast<uint8_t>(stem.ends_with('s') ? 4 : 8)};
  for (const Rule& rule : kRules) {
    if (!matches(d, rule.patterns)) continue;
    Spread spread = rule.spread;
    if (spread.lane == kBySuffix) spread.lane = lane_by_suffix(stem);
    const bool has_immediate =
        d.operands[d.info.operand_count_visible - 1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (has_immediate) spread.control = kNone;
    if (spread.kind == kLanes && !stem.starts_with('k') &&
        ZydisRegisterGetClass(d.operands[0].reg.value) == ZYDIS_REGCLASS_MASK) {
      spread.kind = kLanesToBits;
    }
    return spread;
  }
  return {};
}

bool ignores(const Decoded& d, const ZydisDecodedOperand& operand) {
  if (is_write_mask(operand) || operand.visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
    return false;
  const int position = position_of(d, operand);
  if (d.is({MNEMONIC(VPTERNLOGD), MNEMONIC(VPTERNLOGQ)})) {
    // The immediate is a truth table. These are its rows in which each operand is 0.
    constexpr uint8_t kRows[] = {0x0f, 0x33, 0x55};
    const uint8_t table = d.info.raw.imm[0].value.u;
    return position < 3 && ((table ^ table >> (4 >> position)) & kRows[position]) == 0;
  }
  const int first = d.info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
  if (position < first || d.info.operand_count_visible < first + 2 ||
      !is_same_register(operand_at(d, first), operand_at(d, first + 1))) {
    return false;
  }
  const std::string_view stem = stem_of(d);
  return d.is({MNEMONIC(XOR), MNEMONIC(SUB), MNEMONIC(SBB)}) ||
         std::ranges::any_of(
             std::initializer_list<std::string_view>{"pxor", "xorp", "pandn", "andnp", "psub",
                                                     "pcmpeq", "pcmpgt", "kxor", "kxnor"},
             [&](std::string_view start) { return stem.starts_with(start); });
}

bool only_fills_upper_lanes(const Decoded& d, const ZydisDecodedOperand& operand) {
  static const std::vector<const char*> unary = {"cvt*",    "*sqrt*",    "rcp*", "round*",
                                                 "reduce*", "rndscale*", "get*"};
  const int first = d.info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
  return !is_write_mask(operand) && position_of(d, operand) == first && is_scalar_arithmetic(d) &&
         matches(d, unary);
}

}  // namespace seqct
