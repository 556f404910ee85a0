#include "harness/leakage/attackers.h"

#include "machine/random.h"

namespace seqct::leakage {
namespace {

enum Event : uint8_t { kInstruction, kHit, kMiss };

}  // namespace

void Attackers::start() {
  cache_.clear();
  seen_ = {};
  code_page_ = data_page_ = 0;
}

void Attackers::execute(Range instruction) {
  seen_[kTrace] = combine(seen_[kTrace], kInstruction);
  ++seen_[kTime];
  see_pages(instruction, code_page_);
}

void Attackers::access(Range range) {
  for_each_unit(range, geometry_.line_bytes, [&](Address line) { touch(line); });
  see_pages(range, data_page_);
}

void Attackers::flush(Address address) {
  const Address line = address & -Address{geometry_.line_bytes};
  if (cache_.remove(line)) count(line, -1);
  see_pages({address, address + 1}, data_page_);
}

void Attackers::touch(Address line) {
  const bool hits = cache_.find(line);
  seen_[kTrace] = combine(seen_[kTrace], hits ? kHit : kMiss);
  seen_[kTime] += hits ? geometry_.hit_cycles : geometry_.miss_cycles;
  if (hits) return;
  count(line, 1);
  if (const auto evicted = cache_.insert(line, 0)) count(evicted->tag, -1);
}

// A sum of hashes depends on what is in the cache, and not on how it got there.
void Attackers::count(Address line, int change) {
  seen_[kAcc] += change * combine(0, line);
  seen_[kAccd] += change * combine(0, geometry_.set_of(line));
}

// As under the `page` contract, staying on a page shows nothing.
void Attackers::see_pages(Range range, Address& last) {
  for_each_unit(range, kPageSize, [&](Address page) {
    if (std::exchange(last, page) != page) seen_[kPages] = combine(seen_[kPages], page);
  });
}

}  // namespace seqct::leakage
