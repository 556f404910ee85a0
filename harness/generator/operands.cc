#include "harness/generator/operands.h"

namespace seqct {
namespace {

constexpr int kVectorsOfEachSide = 3;
// Each is written just before its only use, so both sides can share them.
constexpr int kIndexVector = 2 * kVectorsOfEachSide, kMaskVector = kIndexVector + 1, kWriteMask = 1;
constexpr int kPercentFullMasks = 40;

constexpr int kPercentComputedLoads = 45, kPercentComputedStores = 65, kPercentComputedChained = 85;
// A mask of 0 gives an address that is late and yet the same for every input.
constexpr Address kStoreMasks[] = {0, 0, 0, 0x1, 0x4, 0x8, 0x8, 0xc0, 0x1000, 0x17f8};
constexpr Address kLoadMasks[] = {0x8, 0x38, 0xc0, 0x1c0, 0xfc0, 0x17c0, 0x17ff};

Operand vector_of_this_side(const Writer& w, int number, int bytes) {
  return vector(w.crypto ? number : kVectorsOfEachSide + number, bytes);
}

Range readable(Writer& w) {
  return w.crypto && w.random.percent(92) ? sandbox::kSecrets : sandbox::kPublic;
}

// Moves `address` so that an access of `bytes` there crosses into the next line, or the next page.
Address crossing(Writer& w, Range data, Address address, int bytes, Address room) {
  const Address next_page = page_of(data.begin) + kPageSize;
  const bool at_page = next_page + room <= data.end && w.random.percent(45);
  return (at_page ? next_page : line_of(address) + kLineSize) - w.random.between(1, bytes - 1);
}

Operand memory(Writer& w, Range data, int bytes, Alignment alignment, Address mask, bool computed) {
  const Address aligned = alignment == Alignment::kNatural ? -Address(bytes) : ~Address{0};
  const auto start = [&](Address reach) {
    const Address room = reach + kWidestAccess, address = place(w, data, room + kLineSize);
    const bool crosses =
        bytes > 1 && alignment == Alignment::kAny && w.random.percent(w.percent_crossing);
    return (crosses ? crossing(w, data, address, bytes, room) : address) & aligned;
  };
  // Loops walk over arrays.
  constexpr int kStride = 8;
  if (w.counter && !w.chained && kStride * Address(w.count) < data.size() / 2 &&
      (kStride & aligned) && w.random.percent(w.count > 8 ? 90 : 35)) {
    return mem(bytes, start(kStride * w.count), {}, w.counter, kStride);
  }
  if (!computed) return mem(bytes, start(0));
  if (data == sandbox::kPublic) mask &= data.size() / 2 - 1;
  // The mask comes with the access, so no branch can land between them.
  compute_offset(w, mask & aligned);
  return mem(bytes, start(mask), kOffset);
}

// Each index keeps the top `bits` of an element of some data.
Operand indexed(Writer& w, Range data, int bytes, int element, int bits) {
  constexpr int kScale = 8;
  const Operand indices = vector(kIndexVector, bytes), values = vector_source(w, bytes);
  const ZydisMnemonic shift = element == 4 ? M(VPSRLD) : M(VPSRLQ);
  const Operand count = imm(8 * element - bits);
  bytes == kWidestAccess ? w.emit(shift, {indices, mask(0), values, count})
                         : w.emit(shift, {indices, values, count});
  Operand operand = mem(element, place(w, data, (kScale << bits) + kWidestAccess));
  operand.mem.index = indices.reg.value;
  operand.mem.scale = kScale;
  return operand;
}

int index_bits(Writer& w, Range data) {
  return w.random.pick({1, 3, 4, data == sandbox::kPublic ? 6 : 9});
}

// What crypto code stores may be secret, and non-crypto code can read kPublic.
Range writable(const Writer& w) { return w.crypto ? sandbox::kSecrets : sandbox::kPublic; }

// It starts in the last store, or reaches into it from below.
Address overlapping_last_store(Writer& w, int bytes) {
  const Range store = w.last_stored;
  if (w.random.percent(60)) return store.begin;
  const Address address = store.begin + w.random.between(1 - bytes, store.size() - 1);
  return std::max(address, w.crypto ? sandbox::kSecrets.begin : sandbox::kPublic.begin);
}

}  // namespace

Gpr source(Writer& w) {
  if (!w.chained && w.random.percent(50)) return w.random.pick(sandbox::kDataRegisters);
  if (w.latest_is_vector) {
    w.emit(M(MOVQ), {reg(destination(w)), vector_of_this_side(w, w.latest_vector, 16)});
  }
  return w.latest;
}

Gpr destination(Writer& w) { return w.result_in(w.random.pick(sandbox::kDataRegisters)); }

Operand constant(Writer& w, int bytes) {
  const auto value = static_cast<int32_t>(w.random.next());
  return imm(bytes < 4 || w.random.percent(50) ? static_cast<int8_t>(value) : value);
}

Operand vector_source(Writer& w, int bytes) {
  if (w.chained && !w.latest_is_vector) w.emit(M(MOVQ), {vector_destination(w, 16), reg(w.latest)});
  const bool latest = w.chained || w.random.percent(50);
  return vector_of_this_side(w, latest ? w.latest_vector : w.random.below(kVectorsOfEachSide),
                             bytes);
}

Operand vector_destination(Writer& w, int bytes) {
  w.latest_is_vector = true;
  return vector_of_this_side(w, w.latest_vector = w.random.below(kVectorsOfEachSide), bytes);
}

Operand vector_updated(Writer& w, int bytes) {
  if (w.random.percent(30)) return vector_destination(w, bytes);
  w.latest_is_vector = true;
  return vector_of_this_side(w, w.latest_vector, bytes);
}

void compute_offset(Writer& w, Address mask) {
  const Operand offset = reg(kOffset, 4);
  w.emit(M(MOV), {offset, reg(source(w), 4)});
  if (w.random.percent(w.percent_late)) {
    for (int count = w.random.pick({1, 2, 4, 6}); count; --count) {
      w.emit(M(IMUL), {offset, offset, imm(1)});
    }
  }
  w.emit(M(AND), {offset, imm(mask)});
}

Address place(Writer& w, Range data, Address room) {
  const int roll = w.random.between(0, 9);
  Address offset = roll < 3   ? w.last_stored.begin
                   : roll < 5 ? w.random.pick(w.hot_offsets)
                              : w.random.next() & ~7;
  if (w.random.percent(12)) offset += w.random.between(1, 7);
  return data.begin + offset % data.size() % line_of(data.size() - room);
}

Operand loaded(Writer& w, int bytes, Alignment alignment) {
  if (w.reads_back) {
    const Address address = overlapping_last_store(w, bytes);
    return mem(bytes, alignment == Alignment::kNatural ? address & -bytes : address);
  }
  const Range data = readable(w);
  const Address mask = w.random.pick(kLoadMasks);
  return memory(w, data, bytes, alignment, mask,
                w.random.percent(w.chained ? kPercentComputedChained : kPercentComputedLoads));
}

Operand stored(Writer& w, int bytes, Alignment alignment) {
  // An instruction that reads what it overwrites can read a store back too.
  if (w.reads_back) return loaded(w, bytes, alignment);
  const Range data = writable(w);
  const Address mask = w.random.pick(kStoreMasks);
  const bool computed = w.features.v4 && w.random.percent(w.chained ? kPercentComputedChained
                                                                    : kPercentComputedStores);
  const Operand operand = memory(w, data, bytes, alignment, mask, computed);
  const auto address = static_cast<Address>(operand.mem.displacement);
  w.last_stored = {address, address + bytes};
  return operand;
}

Operand sign_mask(Writer& w, int bytes) {
  const Operand signs = vector(kMaskVector, bytes);
  if (w.random.percent(kPercentFullMasks)) {
    w.emit(M(VPCMPEQD), {signs, signs, signs});
  } else {
    w.emit(M(VMOVDQA), {signs, vector_source(w, bytes)});
  }
  return signs;
}

Operand write_mask(Writer& w) {
  const Operand bits = mask(kWriteMask);
  if (w.random.percent(kPercentFullMasks)) {
    w.emit(M(KXNORQ), {bits, mask(0), mask(0)});
  } else {
    w.emit(M(KMOVQ), {bits, reg(source(w))});
  }
  return bits;
}

Operand gathered(Writer& w, int bytes, int element) {
  const Range data = readable(w);
  return indexed(w, data, bytes, element, index_bits(w, data));
}

Operand scattered(Writer& w, int bytes, int element) {
  const Range data = writable(w);
  const Operand operand = indexed(w, data, bytes, element, w.features.v4 * index_bits(w, data));
  const auto address = static_cast<Address>(operand.mem.displacement);
  w.last_stored = {address, address + element};
  return operand;
}

Operand any_source(Writer& w, int bytes) {
  const int roll = w.random.between(0, 9);
  return roll < 5 ? reg(source(w), bytes) : roll < 8 ? loaded(w, bytes) : constant(w, bytes);
}

}  // namespace seqct
