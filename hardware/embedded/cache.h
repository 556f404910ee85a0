// A set-associative LRU table of lines or pages. It empties in constant time.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "machine/types.h"

namespace seqct {

class Cache {
 public:
  struct Way {
    Address tag;
    Cycle ready;  // When the fill arrives.
    uint64_t last_use;
  };

  // Throws std::invalid_argument unless the number of sets, and `unit`, are powers of two.
  Cache(size_t entries, size_t associativity, Address unit)
      : associativity_(associativity),
        shift_(std::countr_zero(unit)),
        sets_(associativity ? entries / associativity : 0),
        ways_(entries),
        set_mask_(sets_.size() - 1) {
    if (!std::has_single_bit(sets_.size()) || !std::has_single_bit(unit) ||
        entries % associativity) {
      throw std::invalid_argument("a cache's number of sets and line size must be powers of two");
    }
  }

  void clear() { ++epoch_; }

  // A hit counts as a use.
  Way* find(Address tag) {
    for (Way& way : ways_of(tag)) {
      if (way.tag != tag) continue;
      way.last_use = ++uses_;
      return &way;
    }
    return nullptr;
  }

  // `tag` must be absent. Returns the tag that it replaces.
  std::optional<Address> insert(Address tag, Cycle ready) {
    const std::span<Way> ways = ways_of(tag);
    const Way fresh{tag, ready, ++uses_};
    if (ways.size() < associativity_) {
      ways.data()[set_of(tag).used++] = fresh;
      return std::nullopt;
    }
    return std::exchange(*std::ranges::min_element(ways, {}, &Way::last_use), fresh).tag;
  }

  bool remove(Address tag) {
    Way* way = find(tag);
    if (!way) return false;
    *way = ways_of(tag).back();
    --set_of(tag).used;
    return true;
  }

 private:
  struct Set {
    uint64_t epoch = 0;
    size_t used = 0;
  };

  Set& set_of(Address tag) { return sets_[tag >> shift_ & set_mask_]; }

  std::span<Way> ways_of(Address tag) {
    Set& set = set_of(tag);
    if (set.epoch != epoch_) set = {epoch_};
    return {&ways_[(&set - sets_.data()) * associativity_], set.used};
  }

  const size_t associativity_;
  const int shift_;
  std::vector<Set> sets_;
  std::vector<Way> ways_;
  const size_t set_mask_;
  uint64_t epoch_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace seqct
