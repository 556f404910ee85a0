// The simulated address space. It resets in time proportional to what a run wrote.
#pragma once

#include <array>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "machine/program.h"
#include "machine/random.h"

namespace seqct {

// Zeroed memory that takes up room only once it is touched.
class Pages {
 public:
  explicit Pages(size_t size);
  uint8_t* data() const { return data_.get(); }
  // The same memory, from `offset` on.
  Pages from(size_t offset) const { return Pages({data_, data() + offset}); }

 private:
  explicit Pages(std::shared_ptr<uint8_t> data) : data_(std::move(data)) {}

  std::shared_ptr<uint8_t> data_;
};

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;

  enum LineState : uint8_t { kUntouched, kUsed, kSaved };

  struct Area : Region {
    Pages bytes;
    Pages line_states;

    static Area zeroed(const Region& region);
    uint8_t* at(Address address) const { return bytes.data() + (address - range.begin); }
    // Shares its bytes with this one.
    Area part(Range within) const;
    bool operator==(const Area& other) const {
      return Region::operator==(other) && bytes.data() == other.bytes.data();
    }
  };

  static std::vector<Area> zeroed(std::span<const Region> regions);
  const std::vector<Area>& areas() const { return areas_; }

  // The areas, cut so that each lies inside or outside `range`.
  std::vector<Area> cut_at(Range range) const;
  // They must not overlap. A line whose bytes are not among them stays as it is at a `reset`.
  void set_areas(std::vector<Area> areas);

  const Area* find(Address address) const {
    const Area*& recent = recent_[address / kPageSize * kGoldenRatio >> (64 - kRecentBits)];
    return recent && recent->range.contains(address) ? recent : recent = search(address);
  }
  bool allows(Range range, bool write) const {
    const Area* area = find(range.begin);
    if (area && range.size() <= area->range.end - range.begin)
      return area->writable || !write || !range.size();
    return allows_each_part(range, write);
  }

  // These ignore permissions. They throw std::out_of_range on unmapped memory.
  void read(Address address, std::span<uint8_t> out) const;
  Bytes read(Range range) const;
  uint64_t read_word(Address address, size_t size) const;
  // Sets the state that `reset` returns to.
  void initialise(Address address, std::span<const uint8_t> bytes);
  // Call before a run changes `range`, so that `reset` can undo it.
  void remember(Range range) {
    const Area* area = find(range.begin);
    if (!area || line_of(range.begin) != line_of(range.end - 1) ||
        area->line_states.data()[(range.begin - area->range.begin) / kLineSize] != kSaved) {
      save_lines(range);
    }
  }
  void overwrite(Address address, std::span<const uint8_t> bytes);

  bool is_changed(Address address) const;
  // Those that `reset` would restore.
  auto changed_lines() const {
    return saved_ | std::views::transform([](const SavedLine& line) {
             return Range{line.address, line.address + kLineSize};
           });
  }
  void reset();
  // Zeroes everything and keeps the mappings.
  void clear();
  // See machine/digest.h.
  uint64_t digest_of_changes() const;
  // Every line that has held anything, joined into runs.
  std::vector<Contents> contents() const;

 private:
  struct SavedLine {
    Address address;
    uint8_t* host;
    uint8_t* state;
    std::array<uint8_t, kLineSize> bytes;
  };

  static constexpr int kRecentBits = 6;

  void save_lines(Range range);
  const Area* search(Address address) const;
  bool allows_each_part(Range range, bool write) const;
  template <typename Visit>
  void for_each_part(Range range, Visit visit) const;

  std::vector<Area> areas_;
  std::vector<SavedLine> saved_;
  mutable std::array<const Area*, 1 << kRecentBits> recent_{};  // By a hash of the page.
};

}  // namespace seqct
