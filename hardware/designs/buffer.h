// Where a design keeps what speculative requests have brought, out of the caches' sight.
#pragma once

#include <algorithm>
#include <vector>

#include "hardware/defence/defence.h"

namespace seqct {

class SpeculativeBuffer {
 public:
  struct Entry {
    MemoryRequest request;
    Cycle ready;
    bool missed;
  };

  std::span<const Entry> entries() const { return entries_; }
  void add(const MemoryRequest& request, Cycle ready, bool missed) {
    entries_.push_back({request, ready, missed});
  }

  // When its data arrives, if this or an older instruction has asked for it. A younger one's entry
  // must not help, or an instruction that is squashed could speed up one that commits.
  std::optional<Cycle> find(const MemoryRequest& request) const {
    for (const Entry& entry : entries_) {
      if (entry.request.sequence <= request.sequence && is_same_data(entry.request, request)) {
        return std::max(entry.ready, request.now);
      }
    }
    return std::nullopt;
  }

  // Removes the request's own entry.
  std::optional<Cycle> take(const MemoryRequest& request) {
    const auto entry = std::ranges::find_if(entries_, [&](const Entry& each) {
      return each.request.sequence == request.sequence && is_same_data(each.request, request);
    });
    if (entry == entries_.end()) return std::nullopt;
    const Cycle ready = std::max(entry->ready, request.now);
    entries_.erase(entry);
    return ready;
  }

  void squash(Sequence first) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.request.sequence >= first; });
  }

 private:
  static bool is_same_data(const MemoryRequest& a, const MemoryRequest& b) {
    if (a.is_translation()) return a.kind == b.kind && page_of(a.line) == page_of(b.line);
    return a.line == b.line && (a.kind == b.kind || (a.is_data() && b.is_data()));
  }

  std::vector<Entry> entries_;
};

}  // namespace seqct
