// The vocabulary that every layer shares. It depends on no simulator.
#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace seqct {

using Address = uint64_t;
using Cycle = uint64_t;
using Bytes = std::vector<uint8_t>;

inline constexpr Address kLineSize = 64;
inline constexpr Address kPageSize = 4096;

// Later than any real cycle, with room to add latencies.
inline constexpr Cycle kNever = std::numeric_limits<Cycle>::max() / 4;

constexpr Address line_of(Address address) { return address & ~(kLineSize - 1); }
constexpr Address page_of(Address address) { return address & ~(kPageSize - 1); }
constexpr Address page_after(Address address) { return page_of(address + kPageSize - 1); }

struct Range {
  Address begin = 0;
  Address end = 0;

  bool contains(Address address) const { return address - begin < end - begin; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  uint64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

enum class BranchKind : uint8_t {
  kNone,
  kConditional,  // Includes `rep` string instructions, which branch back to themselves.
  kJump,
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
};

// What the bytes of a branch say about it, before it executes.
struct Branch {
  Address pc = 0;
  Address fall_through = 0;
  Address encoded_target = 0;  // Of a conditional branch, or a direct jump or call.
  BranchKind kind = BranchKind::kNone;

  // kNone if `target` is reached by falling through.
  BranchKind way_to(Address target) const {
    return target == fall_through && kind == BranchKind::kConditional ? BranchKind::kNone : kind;
  }
  bool is_direct() const { return kind == BranchKind::kJump || kind == BranchKind::kCall; }
  bool is_indirect() const {
    return kind == BranchKind::kIndirectJump || kind == BranchKind::kIndirectCall;
  }
  bool is_call() const { return kind == BranchKind::kCall || kind == BranchKind::kIndirectCall; }
};

// The entry of `table` called `name`. The error lists the names that exist.
template <typename Table>
const auto& find_named(const Table& table, std::string_view name, std::string_view what) {
  for (const auto& entry : table) {
    if (entry.name == name) return entry;
  }
  std::string known;
  for (const auto& entry : table) known += (known.empty() ? "" : ", ") + std::string(entry.name);
  throw std::invalid_argument("unknown " + std::string(what) + " '" + std::string(name) +
                              "': choose from " + known);
}

}  // namespace seqct
