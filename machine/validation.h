// What the machine and the backends take for granted about a Program. One from a file may lack it.
#pragma once

#include "machine/program.h"

namespace seqct {

inline constexpr Address kUserSpaceEnd = Address{1} << 47;
inline constexpr uint64_t kMostMappedBytes = uint64_t{8} << 30;
// Unicorn takes quadratic time to map regions, and aborts at about a thousand.
inline constexpr size_t kMostRegions = 512;

constexpr bool is_whole_user_pages(Range range) {
  return range.begin < range.end && range.end <= kUserSpaceEnd &&
         (range.begin | range.end) % kPageSize == 0;
}

// Throws std::invalid_argument, naming what is wrong.
void validate(const Program& program);

}  // namespace seqct
