// The prefetchers of the L1 data cache. They see lines, and never leave a page.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "hardware/backend/core_config.h"

namespace seqct {

class Prefetcher {
 public:
  explicit Prefetcher(Prefetching kind) : kind_(kind) {}

  bool is_on() const { return kind_ != Prefetching::kNone; }
  void clear() {
    if (kind_ == Prefetching::kStride) streams_ = {};
  }

  // Hears of a load or a store, and may name a line to fetch.
  std::optional<Address> train(Address pc, Address line, bool missed) {
    const Address stride = kind_ == Prefetching::kStride ? stride_of(pc, line) : missed * kLineSize;
    if (!stride || page_of(line + stride) != page_of(line)) return std::nullopt;
    return line + stride;
  }

 private:
  struct Stream {
    Address pc = 0, line = 0, stride = 0;
  };

  // 0 unless the instruction has just moved by the same distance twice (Baer and Chen).
  Address stride_of(Address pc, Address line) {
    Stream& stream = streams_[pc % streams_.size()];
    if (stream.pc != pc) stream = {pc, line};
    const Address stride = line - std::exchange(stream.line, line);
    return stride && std::exchange(stream.stride, stride) == stride ? stride : 0;
  }

  const Prefetching kind_;
  std::array<Stream, 64> streams_;
};

}  // namespace seqct
