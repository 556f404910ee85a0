#include "machine/random.h"

#include <cstring>

namespace seqct {
namespace {

// Every input is made here. AVX-512 multiplies eight words at once, and gives the same values.
[[gnu::target_clones("arch=x86-64-v4", "default")]]
Random fill_words(Random random, uint8_t* bytes, size_t words) {
  for (size_t i = 0; i < words; ++i) {
    const uint64_t word = random.next();
    std::memcpy(bytes + 8 * i, &word, 8);
  }
  return random;
}

}  // namespace

void Random::fill(std::span<uint8_t> bytes) {
  *this = fill_words(*this, bytes.data(), bytes.size() / 8);
  for (uint8_t& byte : bytes.last(bytes.size() % 8)) byte = next();
}

}  // namespace seqct
