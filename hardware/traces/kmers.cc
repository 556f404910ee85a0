#include "hardware/traces/kmers.h"

#include <span>

namespace seqct {
namespace {

// The paper's DNA sequence: one letter for each pair of target and count.
using Letters = std::span<const PatternElement>;

// A longer sequence is compressed in parts, so that memory does not grow with it.
constexpr size_t kLettersAtOnce = 1 << 22;

bool spell(Address pc, Outcomes::Run run, std::vector<Address>& far_targets,
           std::vector<PatternElement>& letters) {
  int64_t offset = run.target - pc;
  if (!is_near(pc, run.target)) {
    const size_t index = std::ranges::find(far_targets, run.target) - far_targets.begin();
    if (index == kMostFarTargets) return false;
    if (index == far_targets.size()) far_targets.push_back(run.target);
    offset = kLowestOffset + index;
  }
  for (uint64_t part; run.count; run.count -= part) {
    part = std::min<uint64_t>(run.count, kMostRepetitions);
    letters.push_back({static_cast<int16_t>(offset), static_cast<uint8_t>(part)});
  }
  return true;
}

struct Repeat {
  size_t k = 1;
  size_t copies = 1;

  size_t coverage() const { return k * copies; }
};

// Algorithm 1 picks the k-mer with the most coverage. Only adjacent copies shorten a trace, so
// only they are counted, which keeps the whole compression linear.
Repeat best_repeat(Letters letters) {
  Repeat best;
  for (size_t k = 1; k <= std::min<size_t>(kLongestPattern, letters.size() / 2); ++k) {
    const Letters shifted =
        letters.subspan(k).first(std::min(letters.size() - k, k * (kHighestTraceCounter - 1)));
    const size_t matched = std::ranges::mismatch(shifted, letters).in1 - shifted.begin();
    const Repeat repeat{k, 1 + matched / k};
    if (repeat.copies > 1 && repeat.coverage() > best.coverage()) best = repeat;
  }
  return best;
}

// The index of `pattern` in the set. Patterns that overlap share their elements.
size_t intern(Letters pattern, std::vector<PatternElement>& set) {
  if (const auto found = std::ranges::search(set, pattern)) return found.begin() - set.begin();
  size_t overlap = std::min(pattern.size(), set.size());
  while (!std::ranges::equal(Letters(set).last(overlap), pattern.first(overlap))) --overlap;
  set.insert(set.end(), pattern.begin() + overlap, pattern.end());
  return set.size() - pattern.size();
}

bool append(Letters rest, EncodedTrace& trace) {
  while (!rest.empty()) {
    Repeat repeat = best_repeat(rest);
    if (repeat.copies == 1) {  // Take what lies before the next repeat as one pattern.
      while (repeat.k < std::min<size_t>(kLongestPattern, rest.size()) &&
             best_repeat(rest.subspan(repeat.k)).copies == 1) {
        ++repeat.k;
      }
    }
    const size_t index = intern(rest.first(repeat.k), trace.patterns);
    if (trace.patterns.size() > kMostPatternElements) return false;
    trace.elements.push_back({static_cast<uint16_t>(index), static_cast<uint8_t>(repeat.k),
                              static_cast<uint16_t>(repeat.copies)});
    rest = rest.subspan(repeat.coverage());
  }
  return true;
}

}  // namespace

std::optional<EncodedTrace> compress(Address pc, const Outcomes& outcomes) {
  EncodedTrace trace;
  std::vector<PatternElement> letters;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (!spell(pc, outcomes[i], trace.far_targets, letters)) return std::nullopt;
    if (letters.size() < kLettersAtOnce && i + 1 < outcomes.size()) continue;
    if (!append(letters, trace)) return std::nullopt;
    letters.clear();
  }
  return trace;
}

}  // namespace seqct
