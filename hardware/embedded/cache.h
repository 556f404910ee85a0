// A set-associative LRU table of lines or pages. It empties in constant time.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>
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
  // From a tag, a number whose low bits choose its set.
  using Placement = std::function<uint64_t(Address)>;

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

  // With `primed`, every way holds a line of the attacker's. Those of one set share a tag, since
  // the attacker learns only how many are left.
  void clear(bool primed = false) { ++epoch_, primed_ = primed; }
  void place_by(Placement placement) { placement_ = std::move(placement); }
  static bool is_attackers(Address tag) { return tag >> kAttackerShift == kAttackerArea; }

  bool share_a_set(Address tag, Address other) { return &set_of(tag) == &set_of(other); }

  // Leaves the replacement state alone.
  Way* look_at(Address tag) {
    for (Way& way : ways_of(set_of(tag))) {
      if (way.tag == tag) return &way;
    }
    return nullptr;
  }

  // A hit counts as a use.
  Way* find(Address tag) {
    Way* way = look_at(tag);
    if (way) way->last_use = ++uses_;
    return way;
  }

  // `tag` must be absent. Returns the way that it replaces.
  std::optional<Way> insert(Address tag, Cycle ready) {
    Set& set = set_of(tag);
    const std::span<Way> ways = ways_of(set);
    const Way fresh{tag, ready, ++uses_};
    if (ways.size() < associativity_) {
      ways.data()[set.used++] = fresh;
      return std::nullopt;
    }
    return std::exchange(*std::ranges::min_element(ways, {}, &Way::last_use), fresh);
  }

  bool has_room_for(Address tag) { return ways_of(set_of(tag)).size() < associativity_; }
  // Into the set of `neighbour`, which must have room.
  void put_back(const Way& way, Address neighbour) {
    Set& set = set_of(neighbour);
    ways_of(set).data()[set.used] = way;
    ++set.used;
  }

  bool remove(Address tag) {
    Way* way = look_at(tag);
    if (!way) return false;
    Set& set = set_of(tag);
    *way = ways_of(set).back();
    --set.used;
    return true;
  }

  // Calls `visit(tag, age)` for each of the program's lines. The latest used in a set has age 0.
  template <typename Visit>
  void for_each_line(Visit visit) {
    for (Set& set : sets_) {
      if (set.epoch != epoch_) continue;
      const std::span<Way> ways = ways_of(set);
      for (const Way& way : ways) {
        const auto is_later = [&](const Way& other) { return other.last_use > way.last_use; };
        if (!is_attackers(way.tag)) visit(way.tag, std::ranges::count_if(ways, is_later));
      }
    }
  }

 private:
  // Beyond the reach of user programs.
  static constexpr Address kAttackerArea = 0xffff'a000, kAttackerShift = 32;

  struct Set {
    uint64_t epoch = 0;
    size_t used = 0;
  };

  Set& set_of(Address tag) {
    return sets_[(placement_ ? placement_(tag) : tag >> shift_) & set_mask_];
  }

  std::span<Way> ways_of(Set& set) {
    const size_t index = &set - sets_.data();
    Way* const ways = &ways_[index * associativity_];
    if (set.epoch != epoch_) {
      set = {epoch_, primed_ ? associativity_ : 0};
      std::fill_n(ways, set.used, Way{kAttackerArea << kAttackerShift | index << shift_});
    }
    return {ways, set.used};
  }

  const size_t associativity_;
  const int shift_;
  std::vector<Set> sets_;
  std::vector<Way> ways_;
  const size_t set_mask_;
  Placement placement_;
  bool primed_ = false;
  uint64_t epoch_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace seqct
