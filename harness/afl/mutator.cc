// AFL++'s custom mutator. It edits whole statements, so every result is a valid program.
#include "harness/afl/genome_file.h"
#include "machine/random.h"

namespace seqct {
namespace {

// Longer programs cost more than their extra coverage is worth.
constexpr size_t kMostWords = kFirstGeneWord + 56;

struct Mutator {
  Random random;
  std::vector<uint64_t> words;

  size_t position() { return kFirstGeneWord + random.below(words.size() - kFirstGeneWord + 1); }
  size_t length_from(size_t start, size_t size) {
    return std::min<size_t>(random.between(1, 6), size - start);
  }

  void mutate(const std::vector<uint64_t>& other) {
    const size_t at = position();
    const auto place = words.begin() + at;
    switch (random.between(0, 9)) {
      case 0:
        words[kShapeWord] = random.next();
        break;
      case 1:
        words.erase(place, place + length_from(at, words.size()));
        break;
      case 2:
      case 3: {
        const size_t from = kFirstGeneWord + random.below(other.size() - kFirstGeneWord + 1);
        words.insert(place, other.begin() + from,
                     other.begin() + from + length_from(from, other.size()));
        break;
      }
      case 4:
      case 5:
      case 6:
        words.insert(place, random.next());
        break;
      default:
        if (at < words.size()) words[at] = random.next();
    }
  }
};

}  // namespace

extern "C" {

void* afl_custom_init(void*, unsigned seed) { return new Mutator{Random(seed)}; }

void afl_custom_deinit(void* mutator) { delete static_cast<Mutator*>(mutator); }

// Few tries for each entry of the queue, so that new entries get their turn soon.
uint32_t afl_custom_fuzz_count(void*, const uint8_t*, size_t) { return 24; }

size_t afl_custom_fuzz(void* state, uint8_t* file, size_t size, uint8_t** out, uint8_t* other,
                       size_t other_size, size_t most) {
  auto& mutator = *static_cast<Mutator*>(state);
  mutator.words = words_of({file, size});
  const std::vector<uint64_t> donor = other_size ? words_of({other, other_size}) : mutator.words;
  mutator.words[kInputSeedWord] = mutator.random.next();
  for (int edits = 1 << mutator.random.between(0, 3); edits; --edits) mutator.mutate(donor);
  *out = reinterpret_cast<uint8_t*>(mutator.words.data());
  return 8 * std::min({mutator.words.size(), kMostWords, most / 8});
}

}  // extern "C"

}  // namespace seqct
