// Hints and traces as the hardware sees them (Cassandra, §5.2).
#pragma once

#include <algorithm>
#include <vector>

#include "machine/types.h"

namespace seqct {

// A target is a 12-bit signed offset from the branch. Most returns reach further than that, so the
// lowest 256 values instead select one of the trace's far targets.
inline constexpr int kLowestOffset = -2048;
inline constexpr int kHighestOffset = 2047;
inline constexpr int kMostFarTargets = 256;
inline constexpr int kMostRepetitions = 255;
inline constexpr int kLongestPattern = 16;
inline constexpr int kMostPatternElements = 1 << 16;
inline constexpr int kHighestTraceCounter = 0xffff;
// Of the pattern table and of the trace cache.
inline constexpr size_t kElementsPerEntry = 16;

// The storage of one entry: 16 pattern elements of 12 + 8 bits; 16 trace elements of a 4-bit index,
// a 4-bit size, a 12-bit pattern counter and a 16-bit trace counter; 16 far targets and a tag of 48
// bits each; and a checkpoint of a 32-bit index with two copies of both counters.
inline constexpr size_t kBitsPerEntry = kElementsPerEntry * (20 + 36 + 48) + 48 + 32 + 2 * 28;

constexpr bool is_near(Address pc, Address target) {
  const auto offset = static_cast<int64_t>(target - pc);
  return offset >= kLowestOffset + kMostFarTargets && offset <= kHighestOffset;
}

struct PatternElement {
  int16_t offset;
  uint8_t repetitions;

  bool operator==(const PatternElement&) const = default;
};

// The paper's pattern counter is the sum of the pattern's repetitions, so it is not stored.
struct TraceElement {
  uint16_t pattern_index;
  uint8_t pattern_size;
  uint16_t trace_counter;
};

// A position in a trace: one element of the checkpoint table.
struct Cursor {
  uint64_t elements_done = 0;  // Keeps counting when the trace starts again.
  uint16_t patterns_done = 0;
  uint8_t pattern_position = 0;
  uint8_t repetitions_done = 0;
};

struct EncodedTrace {
  std::vector<PatternElement> patterns;
  std::vector<TraceElement> elements;  // End of Trace follows the last.
  std::vector<Address> far_targets;

  // The short-trace mark: all of it stays in one entry of the BTU.
  bool is_short() const {
    return elements.size() < kElementsPerEntry && patterns.size() <= kElementsPerEntry &&
           far_targets.size() <= kElementsPerEntry;
  }

  // Whether `next` stays within bounds. Traces that come from a file need not.
  bool is_well_formed() const {
    const auto fits = [&](const TraceElement& each) {
      return each.pattern_size && each.trace_counter &&
             each.pattern_index + size_t{each.pattern_size} <= patterns.size();
    };
    const auto has_target = [&](const PatternElement& each) {
      const int far_index = each.offset - kLowestOffset;
      return each.repetitions && far_index >= 0 &&
             (far_index >= kMostFarTargets || far_index < std::ssize(far_targets));
    };
    return !elements.empty() && std::ranges::all_of(elements, fits) &&
           std::ranges::all_of(patterns, has_target);
  }

  // The target at `cursor`, which moves on by one outcome.
  Address next(Address pc, Cursor& cursor) const {
    const TraceElement& element = elements[cursor.elements_done % elements.size()];
    const PatternElement& pattern = patterns[element.pattern_index + cursor.pattern_position];
    if (++cursor.repetitions_done == pattern.repetitions) {
      cursor.repetitions_done = 0;
      if (++cursor.pattern_position == element.pattern_size) {
        cursor.pattern_position = 0;
        if (++cursor.patterns_done == element.trace_counter) cursor = {cursor.elements_done + 1};
      }
    }
    const int far_index = pattern.offset - kLowestOffset;
    return far_index < kMostFarTargets ? far_targets[far_index] : pc + pattern.offset;
  }
};

// Direct jumps and calls have no Hint: their encoding is their single target.
struct Hint {
  enum class Mark : uint8_t { kUntraced, kSingleTarget, kTraced };

  Address pc = 0;
  Mark mark = Mark::kUntraced;
  int16_t offset = 0;  // Of the single target.
  EncodedTrace trace;
  // The traces hold as long as each guarded branch goes to a target that the profile saw.
  bool guarded = false;
  std::vector<Address> profiled_targets;
};

struct TraceSet {
  std::vector<Hint> hints;  // Sorted by pc.

  const Hint* find(Address pc) const {
    const auto hint = std::ranges::lower_bound(hints, pc, {}, &Hint::pc);
    return hint != hints.end() && hint->pc == pc ? &*hint : nullptr;
  }
};

}  // namespace seqct
