// A sequence of observations, kept as a digest plus one block of details, so that two runs of any
// length can be compared, and the place where they part can be found, in little memory.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "machine/random.h"

namespace seqct {

// The block whose details a run keeps, if any.
using Block = std::optional<size_t>;

inline constexpr size_t kBlockSize = 1 << 14;
inline constexpr size_t kEveryBlock = ~size_t{0};

template <typename Detail>
struct Trace {
  uint64_t digest = 0;
  uint64_t length = 0;
  Block kept;
  std::vector<uint64_t> block_digests;  // After each whole block. Only when a block is kept.
  std::vector<uint64_t> tokens;
  std::vector<Detail> details;

  // `token` is all that the observer sees. `detail` only explains it.
  void add(uint64_t token, const Detail& detail) {
    digest = scramble(digest + kGoldenRatio) ^ token;
    ++length;
    if (kept) [[unlikely]] {
      keep(token, detail);
    }
  }

 private:
  [[gnu::noinline]] void keep(uint64_t token, const Detail& detail) {
    if (*kept == kEveryBlock || (length - 1) / kBlockSize == *kept) {
      tokens.push_back(token);
      details.push_back(detail);
    }
    if (length % kBlockSize == 0) block_digests.push_back(digest);
  }
};

template <typename Detail>
struct Divergence {
  std::array<Trace<Detail>, 2> traces;
  size_t index = 0;  // Into both traces' details. One trace may end there.
};

// Finds where two runs part. `run(side, block)` repeats run 0 or 1 and returns its Trace.
template <typename Detail, typename Run>
std::optional<Divergence<Detail>> find_divergence(Run run) {
  Divergence<Detail> result{{run(0, 0), run(1, 0)}};
  auto& [a, b] = result.traces;
  if (a.digest == b.digest) return std::nullopt;
  const size_t block =
      std::ranges::mismatch(a.block_digests, b.block_digests).in1 - a.block_digests.begin();
  if (block != 0) result.traces = {run(0, block), run(1, block)};
  result.index = std::ranges::mismatch(a.tokens, b.tokens).in1 - a.tokens.begin();
  return result;
}

}  // namespace seqct
