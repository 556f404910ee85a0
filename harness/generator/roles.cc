#include "harness/generator/roles.h"

namespace seqct {
namespace {

Operand made_finite(Writer& w, Operand numbers) {
  w.emit(M(ANDPS), {numbers, mem(16, sandbox::kFiniteMask)});
  return numbers;
}

}  // namespace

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
    case kLoadedWord:
      return loaded(w, 8, alignment);
    case kLaneSource:
      return vector_source(w, kXmmSize);
    case kSignMask:
      return sign_mask(w, bytes);
    case kMask:
      return write_mask(w);
    case kNoMask:
      return mask(0);
    case kGathered4:
    case kGathered8:
      return gathered(w, bytes, role == kGathered4 ? 4 : 8);
    case kScattered4:
    case kScattered8:
      return scattered(w, bytes, role == kScattered4 ? 4 : 8);
  }
  throw std::logic_error("an operand has no role");
}

}  // namespace seqct
