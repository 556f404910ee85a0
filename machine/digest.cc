#include "machine/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace seqct {

uint64_t digest_of(std::span<const uint8_t> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t digest_of(const Registers& registers) {
  return XXH3_64bits(&registers.general, sizeof registers.general) ^
         XXH3_64bits(&registers.vector, sizeof registers.vector) ^
         (registers.wide.empty() ? 0 : digest_of(registers.wide, 0));
}

}  // namespace seqct
