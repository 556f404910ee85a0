// The microarchitectural state that both runs of a pair start from. The attacker chooses it, and a
// cold core hides most leaks (the secret arrives too late), so pairs try many.
#pragma once

#include "machine/program.h"
#include "machine/random.h"

namespace seqct {

struct TrainedTarget {
  Address pc = 0;
  Address target = 0;
};

struct StartState {
  enum class Cached : uint8_t { kNothing, kCode, kSecrets, kSome, kEverything };
  enum class Bias : uint8_t { kNotTaken, kTaken, kMixed };

  // kSecrets has the code too, and kSome has both and a random half of the other data.
  Cached cached = Cached::kNothing;
  Bias bias = Bias::kNotTaken;  // Of conditional branches that the predictor has not seen.
  uint64_t seed = 0;
  // On the embedded core, an interrupt squashes the pipeline after every so many instructions.
  uint64_t interrupt_every = 0;
  bool interrupts_flush_btu = false;   // As a context switch does.
  std::vector<TrainedTarget> targets;  // What the attacker has put into the BTB.
  // Branches and stores that execute kDelay cycles late on the embedded core, as they do when the
  // attacker evicts what they wait for at the right moment. Sorted.
  std::vector<Address> late;
  // The attacker has filled the L1 data cache with lines of its own, so that every fill evicts one.
  // The data that `cached` names is then in the L2.
  bool full = false;
  // The pair runs on the small core, where leaks through contention show sooner.
  bool small_core = false;

  static constexpr Cycle kDelay = 200;
  static constexpr uint64_t kStates = 24;

  // The state for a program's `index`th pair. The most revealing come first.
  static StartState numbered(uint64_t index, uint64_t seed) {
    using enum Cached;
    constexpr Cached caches[] = {kSecrets, kSome, kEverything, kSome,
                                 kSome,    kCode, kSome,       kNothing};
    const uint64_t round = index % kStates;
    return {caches[round / 3], static_cast<Bias>(round % 3), combine(seed, index)};
  }

  bool is_late(Address pc) const { return !late.empty() && std::ranges::binary_search(late, pc); }
  bool holds_code() const { return cached != Cached::kNothing; }

  bool holds_data(Address line, std::span<const Slot> slots) const {
    if (cached <= Cached::kCode || cached == Cached::kEverything) return cached > Cached::kCode;
    const bool coin = scramble(seed ^ line) & 1;
    for (const Slot& slot : slots) {
      if (slot.in_register || !slot.range().overlaps({line, line + kLineSize})) continue;
      // Free slots hold slow conditions as well as secrets, so they are always mixed.
      if (slot.secrecy == Secrecy::kSecret) return true;
      if (slot.secrecy == Secrecy::kFree) return coin;
    }
    return cached == Cached::kSome && coin;
  }

  bool predicts_taken(Address pc) const {
    return bias == Bias::kMixed ? scramble(seed + pc) & 1 : bias == Bias::kTaken;
  }
};

}  // namespace seqct
