// Which parts of the input a byte depends on, and where Taint keeps that for registers.
#pragma once

#include <array>
#include <functional>
#include <numeric>
#include <vector>

#include "machine/instruction.h"

namespace seqct {

using Labels = uint64_t;

inline constexpr Labels kSecretLabel = 0xff;   // From a Secrecy::kSecret slot, one for each bit.
inline constexpr Labels kPublicLabel = 0x100;  // From a public slot or the clock, or declassified.
inline constexpr Labels kDoubtLabel = 0x200;   // See Taint::doubt_everything.
// The other bits stand for words of Secrecy::kFree slots, in order of first use.

// The bit of kSecretLabel that stands for a byte's sign, or in kOtherFlags for the sign flag.
inline constexpr Labels kSignBit = 0x80;

// The labels of something that depends on every bit of `values`.
template <typename Values>
Labels joined_labels(const Values& values) {
  const Labels labels = std::accumulate(values.begin(), values.end(), Labels{0}, std::bit_or{});
  return labels & kSecretLabel ? labels | kSecretLabel : labels;
}

// Calls `visit(size)`, with a constant for the sizes of most operands so that its loops unroll.
template <typename Visit>
auto with_size(size_t size, Visit visit) {
  if (size == 8) return visit(std::integral_constant<size_t, 8>{});
  if (size == 4) return visit(std::integral_constant<size_t, 4>{});
  if (size == 16) return visit(std::integral_constant<size_t, 16>{});
  return visit(size);
}

inline Labels joined_labels(const Labels* bytes, size_t size) {
  return with_size(size, [&](auto count) { return joined_labels(std::span(bytes, count)); });
}

inline void add_labels(Labels* __restrict to, const Labels* from, size_t size) {
  with_size(size, [&](auto count) {
    for (size_t i = 0; i < count; ++i) to[i] |= from[i];
  });
}

// Labels for each byte of each register. A flag has one. The vector registers are most of this, so
// a checkpoint or a reset costs only as much as was changed since the last.
class RegisterLabels {
 public:
  static constexpr int size_of(int reg) {
    return set_of(reg) & kVectorRegisters ? sizeof(RegisterValue)
           : set_of(reg) & kFlagsAndState ? 1
                                          : 8;
  }

  const Labels* operator[](int reg) const { return &labels_[kOffsets[reg]]; }
  std::span<const Labels> whole(int reg) const { return {(*this)[reg], (*this)[reg + 1]}; }

  Labels* change(int reg) {
    if (!(changed_ & set_of(reg))) [[unlikely]] {
      changed_ |= set_of(reg);
      if (!checkpoints_.empty()) save(reg);
    }
    return &labels_[kOffsets[reg]];
  }
  // Returns the labels of the four status flags, of which those in `flags` may be changed.
  Labels* change_status(uint8_t flags) {
    for_each_register(RegisterSet{flags} << kCarryFlag & ~changed_, [&](int reg) { change(reg); });
    return &labels_[kOffsets[kCarryFlag]];
  }
  // As `[]` and `change`, for a general register.
  const Labels* general(int reg) const { return &labels_[8 * reg]; }
  Labels* change_general(int reg) { return change(reg), &labels_[8 * reg]; }
  // All but its first `kept` bytes.
  void clear(int reg, int kept = 0) {
    Labels* labels = change(reg);
    std::fill(labels + kept, labels + size_of(reg), 0);
  }

  void reset() {
    while (!checkpoints_.empty()) rollback();
    for_each_register(changed_, [&](int reg) { clear(reg); });
    changed_ = 0;
  }
  void checkpoint() {
    checkpoints_.push_back({changed_, saved_.size()});
    changed_ = 0;
  }
  void rollback() {
    for (const size_t end = checkpoints_.back().saved; saved_.size() > end;) {
      const int reg = saved_.back();
      const auto first = saved_.end() - 1 - size_of(reg);
      std::copy_n(first, size_of(reg), &labels_[kOffsets[reg]]);
      saved_.erase(first, saved_.end());
    }
    changed_ = checkpoints_.back().changed;
    checkpoints_.pop_back();
  }

 private:
  struct Checkpoint {
    RegisterSet changed;
    size_t saved;
  };

  static const std::array<uint16_t, kRegisterCount + 1> kOffsets;
  static constexpr size_t kSize = 8 * (16 + 8) + sizeof(RegisterValue) * 32 + 8;

  [[gnu::noinline]] void save(int reg) {
    saved_.insert(saved_.end(), whole(reg).begin(), whole(reg).end());
    saved_.push_back(reg);
  }

  alignas(kLineSize) std::array<Labels, kSize> labels_{};
  RegisterSet changed_ = 0;    // Since the latest checkpoint or reset.
  std::vector<Labels> saved_;  // The old labels of a register, and then its number.
  std::vector<Checkpoint> checkpoints_;
};

inline constexpr std::array<uint16_t, kRegisterCount + 1> RegisterLabels::kOffsets = [] {
  std::array<uint16_t, kRegisterCount + 1> offsets{};
  for (int reg = 0; reg < kRegisterCount; ++reg) offsets[reg + 1] = offsets[reg] + size_of(reg);
  return offsets;
}();

}  // namespace seqct
