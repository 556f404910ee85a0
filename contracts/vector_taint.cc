// The part of Taint that follows vector and mask registers. See machine/spread.h.
#include "contracts/taint.h"
#include "machine/stub.h"

namespace seqct {
namespace {

using enum Stub::Operand::Place;
using enum Spread::Kind;
using enum Spread::Bits;
using Wide = std::array<Labels, sizeof(RegisterValue)>;

constexpr Wide kClean{};

// Works out the labels of one instruction's result.
class Transfer {
 public:
  Transfer(const Step& step, const Machine& machine)
      : step_(step), instruction_(step.instruction), stub_(*instruction_.stub), machine_(machine) {}

  std::array<const Labels*, kMostOperands> in;  // Of each operand.
  Wide out;

  // `everything` is all that it computes with.
  void run(Labels everything) {
    const Spread& spread = stub_.spread;
    switch (spread.kind) {
      case kMix:
        mix(everything);
        break;
      case kLanes:
        spread.lane == 1 && spread.bits != kMixed ? bitwise() : by_lane();
        break;
      case kLanesToBits:
        lanes_to_bits();
        break;
      case kPermutation:
        is_copy() ? join_data(size()) : permute();
        break;
      case kScalar:
        std::copy_n(in[stub_.upper_lanes], kXmmSize, out.begin());
        std::fill_n(out.begin(), spread.lane, everything);
        break;
    }
    if (spread.bits == kCopied && everything & kSecretLabel) follow_bits();
    if (stub_.mask != Stub::kNone && stub_.mask != stub_.control) apply_mask();
  }

 private:
  int size() const { return stub_.operands[0].size; }
  bool is_data(size_t i) const {
    return stub_.operands[i].reads && i != stub_.mask && i != stub_.control &&
           !(instruction_.ignored_operands >> i & 1);
  }
  bool is_copy() const {
    return instruction_.unit == Unit::kMove && stub_.operands.size() == 2 && size() >= kXmmSize &&
           size() == (instruction_.loads ? stub_.operands[1].size : instruction_.sources[0].size);
  }
  template <typename Visit>
  void for_each_data(Visit visit) const {
    for (size_t i = 0; i < stub_.operands.size(); ++i) {
      if (is_data(i)) visit(i);
    }
  }

  RegisterValue value_of(size_t i) const {
    if (i != stub_.memory) return machine_.value_of(instruction_.operand_registers[i]);
    RegisterValue value{};
    const int first = instruction_.by_element ? std::countr_zero(step_.enabled) : 0;
    for (const Access& access : step_.accesses) {
      machine_.memory().read(access.address, std::span(value).subspan(first, access.size));
      for (size_t byte = access.size; byte < value.size() && !instruction_.by_element; ++byte) {
        value[byte] = value[byte - access.size];
      }
    }
    return value;
  }

  // Runs the stub on what `frame` holds in place of the data.
  void probe(Frame& frame) const {
    if (stub_.mask != Stub::kNone) frame.operands[stub_.mask].fill(0xff);
    if (stub_.control != Stub::kNone) frame.operands[stub_.control] = value_of(stub_.control);
    stub_.code(&frame);
  }

  void mix(Labels everything) {
    out = {};
    const Slice written =
        instruction_.destinations.empty() ? Slice{} : instruction_.destinations[0];
    std::fill_n(out.begin(), stub_.operands[0].place == kGeneral ? written.size : size(),
                everything);
    if (stub_.is_legacy && instruction_.merges & set_of(written.reg)) {
      for (int i = 0; i < size(); ++i) out[i] |= in[0][i];
    }
  }

  void join_data(int bytes) {
    with_size(bytes, [&](auto count) { std::fill_n(out.begin(), +count, 0); });
    for_each_data([&](size_t i) { add_labels(out.data(), in[i], bytes); });
  }

  void bitwise() {
    join_data(size());
    if (stub_.spread.bits == kInPlace || !(joined_labels(out.data(), size()) & kSecretLabel))
      return;
    bool inverted = stub_.spread.bits == kAndNot;
    for_each_data([&](size_t i) {
      const RegisterValue value = value_of(i);
      const uint8_t flip = std::exchange(inverted, false) ? 0xff : 0;
      for (int byte = 0; byte < size(); ++byte) {
        out[byte] &= ~kSecretLabel | (value[byte] ^ flip) | in[i][byte];
      }
    });
  }

  void by_lane() {
    join_data(size());
    const int lane = stub_.spread.lane;
    // A count has eight bytes.
    const Labels count = stub_.control == Stub::kNone ? 0 : joined_labels(in[stub_.control], 8);
    for (int start = 0; start < size(); start += lane) {
      std::fill_n(&out[start], lane, joined_labels(&out[start], lane) | count);
    }
  }

  void lanes_to_bits() {
    const int bytes = stub_.operands[stub_.mask == 1 ? 2 : 1].size, lane = stub_.spread.lane;
    join_data(bytes);
    std::array<Labels, 8> mask{};
    for (int bit = 0; bit < bytes / lane; ++bit) {
      const Labels labels = joined_labels(&out[bit * lane], lane);
      mask[bit / 8] |= labels & (~kSecretLabel | 1 << bit % 8);
    }
    std::ranges::copy(mask, out.begin());
  }

  // Each byte of data is replaced by its own number, and the result then says where each went.
  void permute() {
    constexpr int kMostSources = 3, kSize = sizeof(RegisterValue);
    static constexpr auto kNumbers = [] {
      std::array<RegisterValue, kMostSources> numbers{};
      for (int i = 0; i < kMostSources * kSize; ++i) numbers[i / kSize][i % kSize] = kSize + i;
      return numbers;
    }();
    Frame frame;
    frame.operands[0] = {};
    std::array<const Labels*, 1 + kMostSources> sources{kClean.data()};
    for (size_t i = 0, count = 0; i < stub_.operands.size(); ++i) {
      if (!stub_.operands[i].loaded || i == stub_.mask || i == stub_.control) continue;
      frame.operands[i] = kNumbers[count];
      sources[++count] = in[i];
    }
    probe(frame);
    for (int i = 0; i < size(); ++i) {
      const uint8_t number = frame.operands[0][i];
      out[i] = sources[number / kSize][number % kSize];
    }
    if (stub_.control == Stub::kNone) return;

    const Stub::Operand& control = stub_.operands[stub_.control];
    const Labels whole = joined_labels(in[stub_.control], control.size);
    if (!whole) return;
    Labels any = 0;  // What a secret choice could bring.
    for (size_t i = 0; i < stub_.operands.size() && whole & kSecretLabel; ++i) {
      if (stub_.operands[i].loaded) any |= joined_labels(in[i], stub_.operands[i].size);
    }
    const int lane = stub_.spread.lane;
    for (int i = 0; i < size(); ++i) {
      const Labels labels = !lane ? whole
                            : control.place == kMask
                                ? mask_bit(i / lane)
                                : joined_labels(&in[stub_.control][i & -lane], lane);
      out[i] |= labels & kSecretLabel ? any : labels;
    }
  }

  // The stub moves the secret bits as it would move the data.
  void follow_bits() {
    if (stub_.control != Stub::kNone && joined_labels(in[stub_.control], 8) & kSecretLabel) return;
    Frame frame;
    frame.operands[0] = {};
    for_each_data(
        [&](size_t i) { std::copy_n(in[i], stub_.operands[i].size, &frame.operands[i][0]); });
    probe(frame);
    for (int i = 0; i < size(); ++i) out[i] = (out[i] & ~kSecretLabel) | frame.operands[0][i];
  }

  Labels mask_bit(int bit) const {
    const Labels labels = in[stub_.mask][bit / 8];
    return labels >> bit % 8 & 1 ? labels | kSecretLabel : labels & ~kSecretLabel;
  }

  void apply_mask() {
    const RegisterValue mask = value_of(stub_.mask);
    if (stub_.operands[0].place == kMask) {
      for (int i = 0; i < size(); ++i) {
        out[i] = (out[i] & (~kSecretLabel | mask[i])) | in[stub_.mask][i];
      }
      return;
    }
    const Labels* kept = stub_.zeroes || stub_.memory == 0 ? kClean.data() : in[0];
    for (int element = 0; element < stub_.elements; ++element) {
      const Labels choice = mask_bit(element);
      const bool enabled = mask[element / 8] >> element % 8 & 1;
      for (int i = element * stub_.element_size; i < (element + 1) * stub_.element_size; ++i) {
        out[i] = choice | (choice & kSecretLabel ? out[i] | kept[i] : enabled ? out[i] : kept[i]);
      }
    }
  }

  const Step& step_;
  const Instruction& instruction_;
  const Stub& stub_;
  const Machine& machine_;
};

}  // namespace

// Of the mask, and of the indices of the elements that it enables.
Labels Taint::element_address_labels(const Step& step) const {
  const Stub& stub = *step.instruction.stub;
  const auto& registers = step.instruction.operand_registers;
  const Labels* mask = registers_[registers[stub.mask]];
  Labels labels = 0;
  for (int i = 0; i < stub.elements; ++i) {
    labels |= stub.operands[stub.mask].place == kMask
                  ? mask[i / 8] & (~kSecretLabel | 1 << i % 8)
                  : mask[(i + 1) * stub.element_size - 1] & (~kSecretLabel | kSignBit);
    if (stub.index_size && step.enabled >> i & 1) {
      labels |=
          joined_labels(registers_[registers[stub.memory]] + i * stub.index_size, stub.index_size);
    }
  }
  return joined_labels(&labels, 1);
}

void Taint::move_elements(const Step& step, Exposure& exposure) {
  const Stub& stub = *step.instruction.stub;
  const auto& registers = step.instruction.operand_registers;
  const bool gathers = stub.kind == Stub::Kind::kGather;
  Labels* data = registers_.change(registers[gathers ? 0 : stub.operands.size() - 1]);
  const Access* access = step.accesses.begin();
  const int size = stub.element_size;
  for_each_register(step.enabled, [&](int element) {
    const std::span labels(data + element * size, size);
    if (gathers) {
      std::ranges::fill(labels, 0);
      load(step, *access, labels);
      exposure.loaded |= joined_labels(labels);
    } else {
      store(access->range(), labels, exposure.address);
    }
    ++access;
  });
  for (int i = 0; gathers && i < std::ssize(kClean); ++i) {
    data[i] = i < stub.elements * size ? data[i] | exposure.address : 0;
  }
  registers_.clear(registers[stub.mask]);
  exposure.computed = exposure.loaded | exposure.address;
}

[[gnu::flatten]] void Taint::step_vector(const Step& step, Exposure& exposure) {
  const Instruction& instruction = step.instruction;
  const Stub& stub = *instruction.stub;
  if (stub.index_size) return move_elements(step, exposure);
  if (!stub.code) {
    const int kept = stub.kind == Stub::Kind::kZeroAll ? 0 : kXmmSize;
    for (uint8_t reg = kFirstVector; reg < kCarryFlag; ++reg) registers_.clear(reg, kept);
    return;
  }

  Transfer transfer(step, machine_);
  for (size_t i = 0; i < stub.operands.size(); ++i) {
    transfer.in[i] =
        i == stub.memory ? kClean.data() : registers_[instruction.operand_registers[i]];
  }
  Wide loaded;
  const int first = instruction.by_element ? std::countr_zero(step.enabled) : 0;
  Labels everything = exposure.code;
  if (instruction.loads) {
    const int size = stub.operands[stub.memory].size;
    std::fill_n(loaded.begin(), size, 0);
    for (const Access& access : step.accesses) {
      load(step, access, std::span(loaded).subspan(first, access.size));
    }
    exposure.loaded = joined_labels(loaded.data(), size);
    // An operand that is narrower than the others is broadcast.
    const int widest = std::max<int>(size, stub.widest);
    for (int i = 0; exposure.address && i < size; ++i) loaded[i] |= exposure.address;
    for (int i = size; i < widest; ++i) loaded[i] = loaded[i - size];
    transfer.in[stub.memory] = loaded.data();
    everything |= exposure.loaded | exposure.address;
  }
  for (Slice slice : instruction.sources)
    everything |= joined_labels(labels_of(slice).data(), slice.size);
  const Labels mode = instruction.float_bytes ? registers_[kFloatControl][0] : 0;
  exposure.computed = everything |= mode;
  if (instruction.float_bytes) {
    exposure.operands = everything;
    registers_.change(kFloatStatus)[0] |= everything;
  }
  for_each_register(instruction.writes & kFlagsAndState,
                    [&](int reg) { registers_.change(reg)[0] = everything; });

  const Stub::Operand& result = stub.operands[0];
  if (!result.writes) {  // It only compares, though a string comparison then writes a register.
    for (Slice slice : instruction.destinations) {
      registers_.clear(slice.reg,
                       stub.is_legacy && slice.reg >= kFirstVector ? sizeof(RegisterValue) : 0);
      std::fill_n(registers_.change(slice.reg), slice.size, everything);
    }
    return;
  }
  transfer.run(everything);
  const std::span out = std::span(transfer.out).first(result.size);
  if (const Labels extra = mode | exposure.code) {
    for (Labels& labels : out) labels |= extra;
  }
  if (result.place != kMemory) {
    const uint8_t reg = instruction.operand_registers[0];
    Labels* __restrict labels = registers_.change(reg);
    with_size(out.size(), [&](auto size) {
      for (size_t i = 0; i < size; ++i) labels[i] = out[i];
    });
    if (result.place == kVector && !stub.is_legacy) registers_.clear(reg, result.size);
    return;
  }
  for (const Access& access : step.accesses) {
    if (instruction.by_element) {
      for (int i = first; i < first + access.size; ++i) {
        if (!(step.enabled >> i & 1)) out[i] = labels_at(access.address + i - first);
      }
    }
    if (const uint64_t bits = exposure.secret_address_bits[0])
      spread_store(access, bits, exposure.address);
    store(access.range(), out.subspan(first, access.size), exposure.address);
  }
}

}  // namespace seqct
