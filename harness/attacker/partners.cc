#include "harness/attacker/partners.h"

#include <deque>

#include "harness/attacker/scout.h"
#include "harness/attacker/solver.h"

namespace seqct {

// Keeps the change, and returns true, if the contract trace stays the same.
bool Partners::flip(Bits bits, Input& partner, Random& random) {
  Input candidate = partner;
  Bytes& bytes = candidate.*bits.buffer;
  if (bits.end > 8 * bytes.size()) return false;
  const size_t sure = bits.begin + random.below(bits.end - bits.begin);
  for (size_t bit = bits.begin; bit < bits.end; ++bit)
    bytes[bit / 8] ^= (bit == sure || random.next() & 1) << bit % 8;
  const ContractRun run = tester_.model().run(candidate);
  budget_ -= std::min(budget_, cost_of(run.outcome, candidate) + (bits.end - bits.begin) / 8);
  if (!run.outcome.ending.finished() || run.trace.digest != digest_) return false;
  partner = std::move(candidate);
  return true;
}

bool Partners::narrow(Pair& pair, Random& random) {
  if (!budget_ || (free_ && free_->empty())) return false;
  const Input& first = pair.inputs[0];
  const ContractRun run = tester_.model().run(first);
  if (!run.outcome.ending.finished()) return false;
  digest_ = run.trace.digest;
  Input partner = with_draws(first, Secrecy::kSecret, tester_.machine());
  std::deque<Bits> pending;
  if (free_) {
    pending.assign(free_->begin(), free_->end());
  } else {
    for (size_t offset = 0; const Slot& slot : tester_.program().slots) {
      if (slot.secrecy == Secrecy::kSecret)
        pending.push_back({&Input::bytes, 8 * offset, 8 * (offset + slot.size)});
      offset += slot.size;
    }
    if (!partner.secret_draws.empty())
      pending.push_back({&Input::secret_draws, 0, 8 * partner.secret_draws.size()});
  }
  std::vector<Bits> found;
  for (; !pending.empty() && budget_; pending.pop_front()) {
    const Bits bits = pending.front();
    const size_t middle = (bits.begin + bits.end) / 2;
    if (flip(bits, partner, random)) {
      found.push_back(bits);
    } else if (middle > bits.begin) {
      pending.insert(pending.end(),
                     {{bits.buffer, bits.begin, middle}, {bits.buffer, middle, bits.end}});
    }
  }
  if (!free_) free_ = found;
  if (!found.empty()) pair.inputs[1] = std::move(partner);
  return !found.empty();
}

}  // namespace seqct
