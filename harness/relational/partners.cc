#include "harness/relational/partners.h"

#include "contracts/inputs.h"

namespace seqct {
namespace {

void flip(Bytes& bytes, Range bits) {
  for (size_t bit = bits.begin; bit < bits.end; ++bit) bytes[bit / 8] ^= 1 << bit % 8;
}

}  // namespace

Partners::Partners(Machine& machine, Model& model, Input base)
    : program_(machine.program()),
      model_(model),
      base_(std::move(base)),
      base_run_(model.run_with_taint(base_)),
      exposed_(exposed_bytes(program_, model.taint().free_words(), base_run_.exposed)) {
  base_.declassified = machine.declassified();
}

void Partners::find_hidden_bits(uint64_t tries, Random& random) {
  if (exposed_.empty()) return;
  flipped_ = base_;
  tries_ = tries;
  // The tries may run out, so no word is always the last.
  std::ranges::rotate(exposed_, exposed_.begin() + random.below(exposed_.size()));
  for (Range word : exposed_) bisect({8 * word.begin, 8 * word.end}, random);
}

void Partners::bisect(Range bits, Random& random) {
  if (!tries_) return;
  --tries_;
  flip(flipped_->bytes, bits);
  if (is_equivalent(model_.run(*flipped_))) return;
  flip(flipped_->bytes, bits);
  if (bits.size() == 1) return;
  const size_t middle = bits.begin + bits.size() / 2;
  const Range halves[] = {{bits.begin, middle}, {middle, bits.end}};
  const bool first = random.percent(50);
  bisect(halves[first], random);
  bisect(halves[!first], random);
}

Partners::Partner Partners::next(Random& random) {
  Input plain = boost(program_, base_, exposed_, random);
  if (!flipped_) return {std::move(plain)};
  // Bits may be hidden only together, as two shares are whose sum shows. Luck finds those.
  for (bool only_hidden : {false, true}) {
    Input wider = plain;
    for (Range word : exposed_) {
      for (size_t at = word.begin; at < word.end; ++at) {
        wider.bytes[at] ^=
            random.next() & (only_hidden ? flipped_->bytes[at] ^ base_.bytes[at] : ~0);
      }
    }
    ContractRun run = model_.run(wider);
    if (is_equivalent(run)) return {std::move(wider), std::move(run)};
  }
  return {std::move(plain)};
}

}  // namespace seqct
