// The part of Taint that follows an instruction with a PlainForm. It gives what `step_in_general`
// does, several times sooner, and leaves the rare cases to that.
#include <emmintrin.h>

#include "contracts/taint.h"

namespace seqct {
namespace {

// The labels of eight bytes, two to a host register.
struct Eight {
  using Two = Labels __attribute__((vector_size(16), aligned(8), may_alias));

  Two a, b, c, d;

  static Eight at(const Labels* labels) {
    const Two* twos = reinterpret_cast<const Two*>(labels);
    return {twos[0], twos[1], twos[2], twos[3]};
  }
  static Eight all(Labels labels) {
    const Two two{labels, labels};
    return {two, two, two, two};
  }
  // Every label on the first `size` bytes.
  static Eight first(int size) {
    static constexpr auto kOnesThenZeros = [] {
      std::array<Labels, 16> labels{};
      std::fill_n(labels.begin(), 8, ~Labels{0});
      return labels;
    }();
    return at(&kOnesThenZeros[8 - size]);
  }
  static Eight of_secret_bits(uint64_t bits) {
    const __m128i zero{}, words = _mm_unpacklo_epi8(_mm_cvtsi64_si128(bits), zero);
    const __m128i low = _mm_unpacklo_epi16(words, zero), high = _mm_unpackhi_epi16(words, zero);
    return {Two(_mm_unpacklo_epi32(low, zero)), Two(_mm_unpackhi_epi32(low, zero)),
            Two(_mm_unpacklo_epi32(high, zero)), Two(_mm_unpackhi_epi32(high, zero))};
  }

  Eight operator|(const Eight& x) const { return {a | x.a, b | x.b, c | x.c, d | x.d}; }
  Eight operator&(const Eight& x) const { return {a & x.a, b & x.b, c & x.c, d & x.d}; }
  Eight operator~() const { return {~a, ~b, ~c, ~d}; }

  Labels joined() const {
    const Two two = a | b | c | d;
    const Labels labels = two[0] | two[1];
    return labels | (labels & kSecretLabel ? kSecretLabel : 0);
  }
  uint64_t secret_bits() const {
    const Eight bits = *this & all(kSecretLabel);
    const __m128i words = _mm_packs_epi32(_mm_packs_epi32(__m128i(bits.a), __m128i(bits.b)),
                                          _mm_packs_epi32(__m128i(bits.c), __m128i(bits.d)));
    return _mm_cvtsi128_si64(_mm_packus_epi16(words, words));
  }
  void put(Labels* labels) const {
    Two* twos = reinterpret_cast<Two*>(labels);
    twos[0] = a, twos[1] = b, twos[2] = c, twos[3] = d;
  }
  // Leaves the bytes from `size` on as they are.
  void put(Labels* labels, int size) const {
    (size == 8 ? *this : (*this & first(size)) | (at(labels) & ~first(size))).put(labels);
  }
};

// For each set of the four status flags, every label on those that are in it.
constexpr auto kFlagMasks = [] {
  std::array<std::array<Labels, 4>, 16> masks{};
  for (int i = 0; i < 64; ++i) masks[i / 4][i % 4] = i / 4 >> i % 4 & 1 ? ~Labels{0} : 0;
  return masks;
}();

const Eight::Two* flag_masks(uint8_t flags) {
  return reinterpret_cast<const Eight::Two*>(&kFlagMasks[flags]);
}

}  // namespace

template <bool kLoads, bool kStores, bool kMixes>
[[gnu::flatten]] Exposure Taint::step_plain(const Step& step) {
  const Instruction& instruction = step.instruction;
  const PlainForm& form = instruction.plain;
  const auto labels_of = [&](PlainForm::Part part) {
    return Eight::at(registers_.general(part.reg)) & Eight::first(part.size);
  };
  const auto whole = [&](uint8_t reg) {
    return reg == kNoRegister ? Eight{} : Eight::at(registers_.general(reg));
  };

  Labels address = 0, loaded = 0, *in_memory = nullptr;
  Eight value{};
  if constexpr (kLoads || kStores) {
    const Access& access = step.accesses[0];
    address = (whole(instruction.memory[0].base) | whole(instruction.memory[0].index)).joined();
    if (address & kSecretLabel || access.address % kLineSize > kLineSize - 8 ||
        (kLoads && !doubted_.empty())) [[unlikely]] {
      return step_in_general(step);
    }
    in_memory = &labels_at(access.address);
    if constexpr (kLoads) {
      value = Eight::at(in_memory) & Eight::first(access.size);
      loaded = value.joined();
      if (loaded & kUnassigned) [[unlikely]] {
        return step_in_general(step);
      }
    }
  }

  const Eight::Two* flags = reinterpret_cast<const Eight::Two*>(registers_[kCarryFlag]);
  const Eight::Two* read = flag_masks(form.flags_read);
  // What every byte of the result depends on.
  Labels extra = Eight{flags[0] & read[0], flags[1] & read[1]}.joined() | (kLoads ? address : 0);
  const Eight first = labels_of(form.sources[0]), second = labels_of(form.sources[1]);
  Labels everything = (first | second).joined() | loaded | extra;

  const Operation operation = instruction.operation;
  std::optional<Partial> bits;
  const Labels opaque = operation == Operation::kAddWithCarry ? 0 : extra;
  if (operation != Operation::kOther && everything & ~opaque & kSecretLabel) {
    const auto operand = [&](int number, const Eight& labels) {
      const auto [reg, size] = form.sources[number];
      return size ? Partial{low_bytes(machine_.read(Gpr{reg}), size), labels.secret_bits()}
                  : Partial{instruction.immediate};
    };
    if (operation == Operation::kAddress) {
      bits = Partial{0, secret_bits_of(instruction.address)};
    } else if (operation == Operation::kCompare) {
      return step_in_general(step);
    } else if constexpr (kLoads) {
      const Access& access = step.accesses[0];
      const Partial word{machine_.memory().read_word(access.address, access.size),
                         value.secret_bits()};
      bits = partial_result(operation, word, operand(0, first), access.size, false);
    } else {
      bits = partial_result(operation, operand(0, first), operand(1, second), form.sources[0].size,
                            form.sources[1].size && form.sources[0].reg == form.sources[1].reg);
    }
  }

  value = kMixes ? Eight::all(everything) : value | first | second | Eight::all(extra);
  if (bits) {
    value = (value & Eight::all(~kSecretLabel)) | Eight::of_secret_bits(bits->secret);
    if (!bits->secret && operation == Operation::kAnd) everything &= ~kSecretLabel;
  }
  if constexpr (kStores) {
    if (sources_.skips_stores || !checkpoints_.empty()) save(step.accesses[0].range());
    (value | Eight::all(address)).put(in_memory, step.accesses[0].size);
  }
  for (const auto [reg, size] : form.destinations) {
    if (!size) break;
    Labels* labels = registers_.change_general(reg);
    size >= 4 ? (value & Eight::first(size)).put(labels) : value.put(labels, size);
  }
  if (form.flags_written) {
    Labels* status = registers_.change_status(form.flags_written);
    Eight::Two* twos = reinterpret_cast<Eight::Two*>(status);
    const Eight::Two* written = flag_masks(form.flags_written);
    for (int i : {0, 1}) twos[i] = (twos[i] & ~written[i]) | (written[i] & everything);
  }
  if (bits && (bits->lowest() || operation == Operation::kAnd)) refine_flags(step, *bits);
  return {.branch = instruction.is_branch() ? everything : 0,
          .address = address,
          .loaded = loaded,
          .computed = everything};
}

Exposure (Taint::* const Taint::kPlainSteps[2][2][2])(const Step&) = {
    {{&Taint::step_plain<false, false, false>, &Taint::step_plain<false, false, true>},
     {&Taint::step_plain<false, true, false>, &Taint::step_plain<false, true, true>}},
    {{&Taint::step_plain<true, false, false>, &Taint::step_plain<true, false, true>},
     {&Taint::step_plain<true, true, false>, &Taint::step_plain<true, true, true>}}};

}  // namespace seqct
