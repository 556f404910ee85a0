#include "harness/generator/computation.h"

#include <utility>

#include "harness/generator/forms.h"
#include "harness/generator/operands.h"

namespace seqct {
namespace {

#define CONDITION(code) {M(J##code), M(CMOV##code), M(SET##code)}

constexpr Condition kConditions[] = {CONDITION(B), CONDITION(NB), CONDITION(BE), CONDITION(NBE),
                                     CONDITION(L), CONDITION(NL), CONDITION(LE), CONDITION(NLE),
                                     CONDITION(S), CONDITION(NS), CONDITION(Z),  CONDITION(NZ),
                                     CONDITION(P), CONDITION(O)};
constexpr size_t kZero = 10;  // The place of Z, which NZ follows.

int wide_size(Writer& w) { return w.random.pick({4, 8, 8}); }

void sum(Writer& w) {
  const Gpr base = source(w), index = source(w);
  const int scale = w.random.pick({1, 2, 4, 8});
  w.emit(M(LEA), {reg(destination(w)), mem(8, w.random.between(-99, 99), base, index, scale)});
}

void use_flags(Writer& w) {
  const Condition condition = write_comparison(w);
  const int bytes = wide_size(w);
  const Operand other =
      w.random.percent(85) ? reg(source(w), bytes) : mem(bytes, place(w, sandbox::kPublic, bytes));
  ZydisMnemonic mnemonic =
      w.random.pick({condition.move, condition.move, condition.set, M(ADC), M(SBB)});
  if (w.level >= Isa::kV3 && w.random.percent(40)) mnemonic = w.random.pick({M(ADCX), M(ADOX)});
  if (mnemonic == condition.set) return w.emit(mnemonic, {reg(destination(w), 1)});
  w.emit(mnemonic, {reg(destination(w), bytes), other});
}

// No branch comes between the two, so other code never pops what crypto code pushed.
void push_and_pop(Writer& w) {
  w.emit(M(PUSH), {w.random.percent(70) ? reg(source(w)) : loaded(w, 8)});
  w.emit(M(POP), {reg(destination(w))});
}

// A `rep` prefix hides a loop in one instruction.
void string_operation(Writer& w) {
  const Range data = w.crypto ? sandbox::kSecrets : sandbox::kPublic;
  w.emit(M(MOV), {reg(kRdi, 4), imm(place(w, data, kWidestAccess))});
  w.emit(M(MOV), {reg(kRsi, 4), imm(place(w, data, kWidestAccess))});
  if (w.random.percent(40)) {
    w.result_in(kRax);
    return w.emit(w.random.pick({M(MOVSQ), M(STOSW), M(LODSB), M(LODSQ), M(CMPSB), M(SCASD)}));
  }
  if (w.random.percent(25)) {
    w.emit(M(AND), {reg(kRcx, 4), imm(3)});
  } else {
    w.emit(M(MOV), {reg(kRcx, 4), imm(w.random.between(0, 3))});
  }
  w.emit(w.random.pick({M(MOVSB), M(MOVSQ), M(STOSB), M(STOSD)}), {}, ZYDIS_ATTRIB_HAS_REP);
}

void divide(Writer& w) {
  const int bytes = wide_size(w);
  compute_offset(w, w.random.pick({0, 0xf, 0xfff, 0xfffffff}));
  w.emit(M(OR), {reg(kOffset, 4), imm(1)});
  // Otherwise it waits for whatever wrote rax last, and younger divisions cannot overtake.
  if (w.random.percent(40)) w.emit(M(MOV), {reg(kRax, 4), imm(w.random.between(0, 1 << 30))});
  w.emit(M(XOR), {reg(kRdx, 4), reg(kRdx, 4)});
  w.emit(M(DIV), {reg(kOffset, bytes)});
  w.result_in(kRax);
}

// Stores whose address or data is late, and a load that may overtake them, as after a spill.
void store_and_read_back(Writer& w) {
  w.chained = true;
  write_form(w, Purpose::kStore);
  const Range first = w.last_stored;
  while (w.random.percent(20)) write_form(w, Purpose::kStore);
  if (w.random.percent(50)) w.last_stored = first;
  w.chained = false;
  w.reads_back = true;
  write_form(w, Purpose::kLoad);
  w.reads_back = false;
}

// Dependent accesses in a row, as in table-driven code. Each takes the last one's value.
void chain(Writer& w) {
  write_form(w, Purpose::kLoad);
  for (int count = w.random.between(1, 2); count; --count) {
    if (w.random.percent(60)) store_and_read_back(w);
    write_use(w);
  }
}

// The line of `sandbox::kWays` that is in the same set as a hot offset, in a cache of any size up
// to one page a way.
Address in_hot_set(Writer& w) {
  return sandbox::kWays.begin + line_of(w.random.pick(w.hot_offsets) % kPageSize);
}

// A load that no other instruction waits for.
void touch(Writer& w, Operand operand) { w.emit(M(CMP), {operand, imm(0)}); }

// More lines in one set than a small cache has ways, and at times more than a large one has.
void set_conflict(Writer& w) {
  const Address pages = sandbox::kWays.size() / kPageSize;
  const Address line = in_hot_set(w), first = w.random.below(pages);
  for (int way = w.random.pick({1, 2, 2, 3, 3, 9}); way--;) {
    touch(w, mem(4, line + (first + way) % pages * kPageSize));
  }
  if (w.random.percent(40)) return;
  compute_offset(w, w.random.pick<Address>({0, 1, 3, pages - 1}) * kPageSize);
  w.emit(M(OR), {reg(destination(w), 4), mem(4, line, kOffset)});
}

// One bit of data decides whether these loads need one MSHR or several (Behnia et al.).
void burst_of_misses(Writer& w) {
  const Address line = in_hot_set(w) + w.random.below(8) * kPageSize;
  compute_offset(w, kLineSize);
  for (int scale : {1, 2, 4, 8}) touch(w, mem(4, line, {}, kOffset, scale));
}

// They are all ready at once, and compete with older instructions for the unit.
void burst_of_multiplications(Writer& w) {
  const Operand factor = reg(source(w));
  for (int count = w.random.between(2, 6); count; --count) {
    w.emit(M(IMUL), {reg(kOffset), factor, imm(count)});
  }
}

// An access that younger ones overtake, whose address is the same for every input.
void late_load(Writer& w) {
  const Address address = w.random.percent(50) ? in_hot_set(w)
                          : w.crypto           ? place(w, sandbox::kSecrets, kWidestAccess)
                                               : place(w, sandbox::kPublic, kWidestAccess);
  const int usual = std::exchange(w.percent_late, 100);
  compute_offset(w, 0);
  w.percent_late = usual;
  w.emit(M(ADD), {reg(destination(w)), mem(8, address & ~7, kOffset)});
}

// Several instructions that belong together. Weights compare with those in forms.cc.
struct Idiom {
  int weight;
  Family family;
  void (*write)(Writer&);
  bool transmits = false;  // It can show its source to the hardware.
};

using enum Family;

constexpr Idiom kIdioms[] = {
    {22, kInteger, chain},
    {6, kInteger, sum},
    {12, kInteger, use_flags},
    {6, kInteger, push_and_pop},
    {5, kInteger, string_operation},
    {6, kVariableTime, divide, true},
    {4, kPressure, set_conflict, true},
    {3, kPressure, burst_of_misses, true},
    {2, kPressure, burst_of_multiplications, true},
    {4, kPressure, late_load},
};

// Writes one of the idioms that `eligible` accepts, unless chance falls on the `other` weight.
bool try_idiom(Writer& w, int other, bool (*eligible)(const Idiom&)) {
  const auto weight_of = [&](const Idiom& each) {
    return eligible(each) ? w.weight(each.weight, each.family) : 0;
  };
  int total = 0;
  for (const Idiom& each : kIdioms) total += weight_of(each);
  if (w.random.between(1, total + other) > total) return false;
  pick_weighted(w.random, kIdioms, weight_of).write(w);
  return true;
}

}  // namespace

void write_computation(Writer& w) {
  if (!try_idiom(w, weight_of_forms(w), [](const Idiom&) { return true; })) {
    write_form(w, Purpose::kAny);
  }
}

void write_use(Writer& w) {
  constexpr int kWeightOfAccess = 100;
  w.chained = true;
  if (!try_idiom(w, kWeightOfAccess, [](const Idiom& each) { return each.transmits; })) {
    write_form(w, Purpose::kAccess);
  }
  w.chained = false;
}

Condition random_condition(Writer& w) { return w.random.pick(kConditions); }

Condition write_rare_comparison(Writer& w) {
  w.emit(M(TEST), {loaded(w, 1), imm(w.random.pick({0x7, 0xf, 0x1f}))});
  return kConditions[kZero + w.random.percent(50)];
}

Condition write_comparison(Writer& w) {
  const int bytes = w.random.pick({1, 2, 4, 4, 8, 8, 8, 8});
  if (w.random.percent(15)) return write_rare_comparison(w);
  if (w.random.percent(40)) {
    w.emit(M(CMP), {loaded(w, bytes), constant(w, bytes)});
  } else {
    const Operand other = any_source(w, bytes);
    w.emit(M(CMP), {reg(source(w), bytes), other});
  }
  return random_condition(w);
}

}  // namespace seqct
