// Seeded randomness and hashing that give the same values on every machine.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

namespace seqct {

// The finaliser of SplitMix64 (Steele, Lea and Flood), a bijection on 64-bit words.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// Folds `value` into `hash`. Order matters.
constexpr uint64_t combine(uint64_t hash, uint64_t value) {
  return scramble(scramble(hash + kGoldenRatio) ^ value);
}

// For hash tables whose keys, like the addresses of lines, share their low bits.
struct Scramble {
  size_t operator()(uint64_t key) const { return scramble(key); }
};

class Random {
 public:
  explicit Random(uint64_t seed) : state_(scramble(seed)) {}

  uint64_t next() { return scramble(state_ += kGoldenRatio); }
  uint64_t below(uint64_t bound) { return next() % bound; }
  int between(int low, int high) { return low + static_cast<int>(below(high - low + 1)); }
  bool percent(int chance) { return between(0, 99) < chance; }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename Container>
  auto pick(const Container& choices) {
    return choices[below(std::size(choices))];
  }

  void fill(std::span<uint8_t> bytes);

  // Uniform values almost never pass a bounds check or equal a constant, so this usually makes a
  // scalar small. It leaves longer buffers alone.
  void narrow(std::span<uint8_t> bytes) {
    if (bytes.size() > 8) return;
    const size_t bits = pick<size_t>({1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 64, 64});
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (bits < 8 * (i + 1)) bytes[i] &= bits > 8 * i ? (1 << (bits - 8 * i)) - 1 : 0;
    }
  }

 private:
  uint64_t state_;
};

}  // namespace seqct
