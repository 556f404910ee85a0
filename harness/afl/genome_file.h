// How AFL++ holds a test: a seed for the inputs, the program's shape, and its genes, as words.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace seqct {

inline constexpr size_t kInputSeedWord = 0, kShapeWord = 1, kFirstGeneWord = 2;

inline std::vector<uint64_t> words_of(std::span<const uint8_t> file) {
  std::vector<uint64_t> words(std::max(file.size() / 8, kFirstGeneWord));
  std::memcpy(words.data(), file.data(), file.size() / 8 * 8);
  return words;
}

}  // namespace seqct
