#include "harness/generator/computation.h"

namespace seqct {
namespace {

#define M(name) ZYDIS_MNEMONIC_##name
#define CONDITION(code) {M(J##code), M(CMOV##code), M(SET##code)}

constexpr Condition kConditions[] = {CONDITION(B), CONDITION(NB), CONDITION(BE), CONDITION(NBE),
                                     CONDITION(L), CONDITION(NL), CONDITION(LE), CONDITION(NLE),
                                     CONDITION(S), CONDITION(NS), CONDITION(Z),  CONDITION(NZ),
                                     CONDITION(P), CONDITION(O)};
constexpr size_t kZero = 10;  // The place of Z, which NZ follows.
constexpr Gpr kOffset = kRdi;
constexpr Address kWidestAccess = 32;

int any_size(Writer& w) { return w.random.pick({1, 2, 4, 4, 8, 8, 8, 8}); }
int wide_size(Writer& w) { return w.random.pick({4, 8, 8}); }

Operand constant(Writer& w, int bytes) {
  const auto value = static_cast<int32_t>(w.random.next());
  return imm(bytes < 4 || w.random.percent(50) ? static_cast<int8_t>(value) : value);
}

Range data_of(Writer& w) {
  return w.crypto && w.random.percent(92) ? sandbox::kSecrets : sandbox::kPublic;
}

// An address with `room` bytes after it. Some are unaligned, and some straddle lines.
Address place(Writer& w, Range data, Address room) {
  const int roll = w.random.between(0, 9);
  Address offset = roll < 3   ? w.last_stored
                   : roll < 5 ? w.random.pick(w.hot_offsets)
                              : w.random.next() & ~7;
  if (w.random.percent(12)) offset += w.random.between(1, 7);
  return data.begin + offset % data.size() % (data.size() - room);
}

// The mask comes with the access, so no branch can land between them.
Operand memory(Writer& w, int bytes, int percent_computed, bool writes) {
  // What crypto code stores may be secret, and non-crypto code can read kPublic.
  const Range data = writes && w.crypto ? sandbox::kSecrets : data_of(w);
  // Loops walk over arrays.
  if (w.counter && !w.chained && 8u * w.count < data.size() / 2 &&
      w.random.percent(w.count > 8 ? 90 : 35)) {
    return mem(bytes, place(w, data, 8 * w.count + kWidestAccess), {}, w.counter, 8);
  }
  if (w.chained && percent_computed) percent_computed = 85;
  if (!w.random.percent(percent_computed)) return mem(bytes, place(w, data, kWidestAccess));
  const Address mask = (writes ? w.random.pick({0, 0, 0, 0x1, 0x4, 0x8, 0x8, 0xc0, 0x1000, 0x17f8})
                               : w.random.pick({0x8, 0x38, 0xc0, 0x1c0, 0xfc0, 0x17c0, 0x17ff})) &
                       (data.size() == sandbox::kPublic.size() ? 0x1ff : ~0);
  w.emit(M(MOV), {reg(kOffset, 4), reg(w.source(), 4)});
  w.emit(M(AND), {reg(kOffset, 4), imm(mask)});
  return mem(bytes, place(w, data, mask + kWidestAccess), kOffset);
}

Operand loaded(Writer& w, int bytes) { return memory(w, bytes, 45, false); }

Operand stored(Writer& w, int bytes) {
  const Operand operand = memory(w, bytes, w.features.v4 ? 65 : 0, true);
  w.last_stored = operand.mem.displacement;
  return operand;
}

Operand any_source(Writer& w, int bytes) {
  const int roll = w.random.between(0, 9);
  return roll < 5 ? reg(w.source(), bytes) : roll < 8 ? loaded(w, bytes) : constant(w, bytes);
}

ZydisMnemonic arithmetic(Writer& w) {
  return w.random.pick({M(ADD), M(ADD), M(SUB), M(XOR), M(XOR), M(AND), M(OR)});
}

void load(Writer& w) {
  const int bytes = any_size(w);
  const Operand source = loaded(w, bytes);
  if (bytes >= 4 || w.random.percent(20)) {
    w.emit(M(MOV), {reg(w.destination(), bytes), source});
  } else {
    const ZydisMnemonic extend = w.random.pick({M(MOVZX), M(MOVSX)});
    w.emit(extend, {reg(w.destination()), source});
  }
}

void store(Writer& w) {
  const int bytes = any_size(w);
  const ZydisMnemonic mnemonic = w.random.percent(75) ? M(MOV) : arithmetic(w);
  w.emit(mnemonic,
         {stored(w, bytes), w.random.percent(40) ? constant(w, bytes) : reg(w.source(), bytes)});
}

void binary(Writer& w) {
  const int bytes = any_size(w);
  const ZydisMnemonic mnemonic = w.random.percent(15) ? M(MOV) : arithmetic(w);
  const Operand source = any_source(w, bytes);
  w.emit(mnemonic, {reg(w.destination(), bytes), source});
}

void unary(Writer& w) {
  const ZydisMnemonic mnemonic = w.random.pick({M(NOT), M(NEG), M(INC), M(DEC), M(BSWAP)});
  const int bytes = mnemonic == M(BSWAP) ? wide_size(w) : any_size(w);
  w.emit(mnemonic, {reg(w.latest = w.source(), bytes)});
}

void shift(Writer& w) {
  const int bytes = wide_size(w);
  const ZydisMnemonic mnemonic = w.random.pick({M(SHL), M(SHR), M(SAR), M(ROL), M(ROR)});
  w.emit(mnemonic, {reg(w.latest = w.source(), bytes),
                    w.random.percent(20) ? reg(kRcx, 1) : imm(w.random.between(1, 8 * bytes - 1))});
}

void multiply(Writer& w) {
  const int bytes = wide_size(w);
  const Operand source = w.random.percent(75) ? reg(w.source(), bytes) : loaded(w, bytes);
  if (w.random.percent(25)) {
    w.emit(M(MUL), {source});
    w.latest = kRax;
  } else if (w.random.percent(40)) {
    w.emit(M(IMUL), {reg(w.destination(), bytes), source, constant(w, 4)});
  } else {
    w.emit(M(IMUL), {reg(w.destination(), bytes), source});
  }
}

void sum(Writer& w) {
  const Gpr base = w.source(), index = w.source();
  const int scale = w.random.pick({1, 2, 4, 8});
  w.emit(M(LEA), {reg(w.destination()), mem(8, w.random.between(-99, 99), base, index, scale)});
}

void use_flags(Writer& w) {
  const Condition condition = write_comparison(w);
  const int bytes = wide_size(w);
  const Operand source = reg(w.source(), bytes);
  const ZydisMnemonic mnemonic =
      w.random.pick({condition.move, condition.move, condition.set, M(ADC), M(SBB)});
  if (mnemonic == condition.set) return w.emit(mnemonic, {reg(w.destination(), 1)});
  w.emit(mnemonic, {reg(w.destination(), bytes), source});
}

// gem5 ends `clflush` with a fence, which would cut wrong paths short.
void flush(Writer& w) { w.emit(M(CLFLUSHOPT), {mem(64, place(w, data_of(w), kWidestAccess))}); }

void fence(Writer& w) { w.emit(M(LFENCE)); }

// A `rep` prefix hides a loop in one instruction.
void string_copy(Writer& w) {
  const Range data = w.crypto ? sandbox::kSecrets : sandbox::kPublic;
  w.emit(M(MOV), {reg(kRdi, 4), imm(place(w, data, kWidestAccess))});
  w.emit(M(MOV), {reg(kRsi, 4), imm(place(w, data, kWidestAccess))});
  if (w.random.percent(25)) {
    w.emit(M(AND), {reg(kRcx, 4), imm(3)});
  } else {
    w.emit(M(MOV), {reg(kRcx, 4), imm(w.random.between(0, 3))});
  }
  const ZydisMnemonic mnemonic = w.random.pick({M(MOVSB), M(MOVSQ), M(STOSB), M(STOSD)});
  w.emit(mnemonic, {}, ZYDIS_ATTRIB_HAS_REP);
}

void divide(Writer& w) {
  if (!w.features.division) return multiply(w);
  const int bytes = wide_size(w);
  w.emit(M(MOV), {reg(kOffset, 4), reg(w.source(), 4)});
  w.emit(M(AND), {reg(kOffset, 4), imm(w.random.pick({0xf, 0xfff, 0xfffffff}))});
  w.emit(M(OR), {reg(kOffset, 4), imm(1)});
  w.emit(M(XOR), {reg(kRdx, 4), reg(kRdx, 4)});
  w.emit(M(DIV), {reg(kOffset, bytes)});
  w.latest = kRax;
}

// Dependent accesses in a row, as in table-driven code. Each takes the last one's value.
void chain(Writer& w) {
  load(w);
  for (int count = w.random.between(1, 2); count; --count) {
    if (w.random.percent(60)) {
      w.chained = true;
      store(w);
      // Reading back what was just written, as after a spill.
      w.emit(M(MOV), {reg(w.destination(), 4), mem(4, w.last_stored)});
    }
    write_use(w);
  }
}

constexpr std::pair<int, void (*)(Writer&)> kWeights[] = {
    {27, load}, {14, store},      {9, chain}, {16, binary},   {4, unary},
    {8, shift}, {6, multiply},    {3, sum},   {6, use_flags}, {2, flush},
    {1, fence}, {1, string_copy}, {3, divide}};

}  // namespace

void write_load(Writer& w) { load(w); }

void write_use(Writer& w) {
  w.chained = true;
  w.random.percent(20) ? store(w) : load(w);
  w.chained = false;
}

Condition random_condition(Writer& w) { return w.random.pick(kConditions); }

Condition write_rare_comparison(Writer& w) {
  w.emit(M(TEST), {loaded(w, 1), imm(w.random.pick({0x7, 0xf, 0x1f}))});
  return kConditions[kZero + w.random.percent(50)];
}

Condition write_comparison(Writer& w) {
  const int bytes = any_size(w);
  if (w.random.percent(15)) return write_rare_comparison(w);
  if (w.random.percent(40)) {
    w.emit(M(CMP), {loaded(w, bytes), constant(w, bytes)});
  } else {
    const Operand other = any_source(w, bytes);
    w.emit(M(CMP), {reg(w.source(), bytes), other});
  }
  return random_condition(w);
}

void write_computation(Writer& w) {
  int roll = w.random.between(0, 99);
  for (const auto& [weight, write] : kWeights) {
    if ((roll -= weight) < 0) return write(w);
  }
}

}  // namespace seqct
