#include "machine/memory.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "machine/digest.h"

namespace seqct {
namespace {

std::span<uint8_t> states_of(const Memory::Area& area, Range range) {
  const size_t first = (range.begin - area.range.begin) / kLineSize;
  const size_t last = (range.end - 1 - area.range.begin) / kLineSize;
  return {area.line_states.data() + first, last - first + 1};
}

// Calls `visit(range)` for each run of lines that have been used.
template <typename Visit>
void for_each_used(const Memory::Area& area, Visit visit) {
  const std::span<uint8_t> states = states_of(area, area.range);
  const auto address = [&](auto line) {
    return area.range.begin + (line - states.begin()) * kLineSize;
  };
  for (auto end = states.begin(); end != states.end();) {
    const auto begin = std::find_if(end, states.end(), std::identity{});
    end = std::find(begin, states.end(), Memory::kUntouched);
    if (begin != end) visit(Range{address(begin), address(end)});
  }
}

}  // namespace

Pages::Pages(size_t size) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  data_.reset(static_cast<uint8_t*>(data), [size](uint8_t* mapping) { munmap(mapping, size); });
}

Memory::Area Memory::Area::zeroed(const Region& region) {
  return {region, Pages(region.range.size()), Pages(region.range.size() / kLineSize)};
}

std::vector<Memory::Area> Memory::zeroed(std::span<const Region> regions) {
  std::vector<Area> areas;
  for (const Region& region : regions) areas.push_back(Area::zeroed(region));
  return areas;
}

Memory::Area Memory::Area::part(Range within) const {
  const size_t offset = within.begin - range.begin;
  return {{within, writable, executable}, bytes.from(offset), line_states.from(offset / kLineSize)};
}

std::vector<Memory::Area> Memory::cut_at(Range range) const {
  std::vector<Area> parts;
  for (const Area& area : areas_) {
    Address begin = area.range.begin;
    for (Address end : {range.begin, range.end, area.range.end}) {
      if (end <= begin || end > area.range.end) continue;
      parts.push_back(area.part({begin, end}));
      begin = end;
    }
  }
  return parts;
}

void Memory::set_areas(std::vector<Area> areas) {
  areas_ = std::move(areas);
  recent_ = {};
  std::erase_if(saved_, [&](const SavedLine& line) {
    const Area* area = find(line.address);
    return !area || area->at(line.address) != line.host;
  });
}

const Memory::Area* Memory::search(Address address) const {
  for (const Area& area : areas_) {
    if (area.range.contains(address)) return &area;
  }
  return nullptr;
}

bool Memory::allows_each_part(Range range, bool write) const {
  if (range.end < range.begin) return false;
  while (range.begin < range.end) {
    const Area* area = find(range.begin);
    if (!area || (write && !area->writable)) return false;
    range.begin = area->range.end;
  }
  return true;
}

template <typename Visit>
void Memory::for_each_part(Range range, Visit visit) const {
  while (range.begin != range.end) {
    const Area* area = find(range.begin);
    if (!area) throw std::out_of_range("access to unmapped simulated memory");
    const Range part{range.begin,
                     range.begin + std::min(range.size(), area->range.end - range.begin)};
    visit(*area, part);
    range.begin = part.end;
  }
}

void Memory::read(Address address, std::span<uint8_t> out) const {
  for_each_part({address, address + out.size()}, [&](const Area& area, Range part) {
    std::memcpy(&out[part.begin - address], area.at(part.begin), part.size());
  });
}

Bytes Memory::read(Range range) const {
  if (!allows(range, false)) throw std::out_of_range("access to unmapped simulated memory");
  Bytes bytes(range.size());
  read(range.begin, bytes);
  return bytes;
}

uint64_t Memory::read_word(Address address, size_t size) const {
  uint64_t word = 0;
  // A copy of a constant size is one instruction.
  if (const Area* area = find(address); area && size && area->range.end - address >= sizeof word) {
    std::memcpy(&word, area->at(address), sizeof word);
    return word & ~uint64_t{0} >> 8 * (sizeof word - size);
  }
  read(address, {reinterpret_cast<uint8_t*>(&word), size});
  return word;
}

void Memory::overwrite(Address address, std::span<const uint8_t> bytes) {
  for_each_part({address, address + bytes.size()}, [&](const Area& area, Range part) {
    std::memcpy(area.at(part.begin), &bytes[part.begin - address], part.size());
  });
}

void Memory::initialise(Address address, std::span<const uint8_t> bytes) {
  overwrite(address, bytes);
  for_each_part({address, address + bytes.size()}, [](const Area& area, Range part) {
    std::ranges::fill(states_of(area, part), kUsed);
  });
}

void Memory::save_lines(Range range) {
  for_each_part(range, [&](const Area& area, Range part) {
    Address line = line_of(part.begin);
    for (uint8_t& state : states_of(area, part)) {
      if (state != kSaved) {
        state = kSaved;
        SavedLine& saved = saved_.emplace_back(SavedLine{line, area.at(line), &state});
        std::memcpy(saved.bytes.data(), saved.host, kLineSize);
      }
      line += kLineSize;
    }
  });
}

bool Memory::is_changed(Address address) const {
  const Area* area = find(address);
  return area && states_of(*area, {address, address + 1})[0] == kSaved;
}

void Memory::reset() {
  for (const SavedLine& line : saved_) {
    std::memcpy(line.host, line.bytes.data(), kLineSize);
    *line.state = kUsed;
  }
  saved_.clear();
}

void Memory::clear() {
  saved_.clear();
  for (const Area& area : areas_) {
    for_each_used(area, [&](Range used) {
      std::memset(area.at(used.begin), 0, used.size());
      std::ranges::fill(states_of(area, used), kUntouched);
    });
  }
}

uint64_t Memory::digest_of_changes() const {
  uint64_t digest = 0;
  for (const SavedLine& line : saved_) {
    if (std::memcmp(line.host, line.bytes.data(), kLineSize) != 0) {
      digest += digest_of({line.host, kLineSize}, line.address);
    }
  }
  return digest;
}

std::vector<Contents> Memory::contents() const {
  std::vector<Contents> contents;
  for (const Area& area : areas_) {
    for_each_used(area, [&](Range used) { contents.push_back({used.begin, read(used)}); });
  }
  return contents;
}

}  // namespace seqct
