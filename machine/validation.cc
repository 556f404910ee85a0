#include "machine/validation.h"

namespace seqct {
namespace {

constexpr Address kLastRegisterSlot = 32;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(std::string("the program has ") + otherwise);
}

bool are_sorted_and_disjoint(std::span<const Range> ranges) {
  Address end = 0;
  for (const Range& range : ranges) {
    if (range.begin < end || range.end < range.begin) return false;
    end = range.end;
  }
  return true;
}

std::vector<Range> mapped_by(std::span<const Region> regions) {
  require(regions.size() <= kMostRegions, "more than 512 regions of memory");
  std::vector<Range> ranges;
  uint64_t size = 0;
  for (const Region& region : regions) {
    require(is_whole_user_pages(region.range), "a region that is not whole user pages");
    ranges.push_back(region.range);
    size += region.range.size();
  }
  require(size <= kMostMappedBytes, "more than 8 GiB of memory");
  std::ranges::sort(ranges, {}, &Range::begin);
  require(are_sorted_and_disjoint(ranges), "regions that overlap");
  return merged(std::move(ranges));
}

}  // namespace

void validate(const Program& program) {
  const std::vector<Range> mapped = mapped_by(program.regions);
  const auto is_mapped = [&](Address address, uint64_t size) {
    return std::ranges::any_of(
        mapped, [&](Range each) { return each.contains(address) && size <= each.end - address; });
  };
  for (const Contents& contents : program.contents) {
    require(contents.bytes.empty() || is_mapped(contents.address, contents.bytes.size()),
            "contents outside its memory");
  }
  for (const Slot& slot : program.slots) {
    require(slot.size > 0, "an empty input");
    require(!slot.bounds || slot.size <= 8, "bounds on an input that is no integer");
    if (slot.in_register) {
      const uint32_t size = slot.address >= 16 && slot.address < kLastRegisterSlot ? 16 : 8;
      require(slot.address <= kLastRegisterSlot && slot.size <= size,
              "an input that fits no register");
    } else {
      require(is_mapped(slot.address, slot.size), "an input outside its memory");
    }
  }
  for (Range area : {program.heap.brk, program.heap.mappings}) {
    require(!area.size() || is_mapped(area.begin, area.size()), "a heap outside its memory");
  }
  require(are_sorted_and_disjoint(program.crypto), "crypto ranges that are out of order");
  require(are_sorted_and_disjoint(program.runtime_data) && are_sorted_and_disjoint(program.kept),
          "ranges of memory that are out of order");
}

}  // namespace seqct
