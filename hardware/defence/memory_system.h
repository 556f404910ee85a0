// The caches, TLBs and MSHRs, as a design sees them.
#pragma once

#include <optional>
#include <span>

#include "hardware/defence/sequence.h"
#include "machine/types.h"

namespace seqct {

enum class Level : uint8_t { kL1d, kL1i, kL2, kL3 };

// For one line, so an access that crosses a line makes two.
struct MemoryRequest {
  enum class Kind : uint8_t {
    kLoad,
    kPrefetch,      // By an instruction, or by the prefetcher.
    kStoreAddress,  // A store has its address. The baseline leaves the cache alone until it
                    // commits.
    kStore,         // It has committed.
    kFetch,
    kDataTranslation,
    kCodeTranslation,
  };

  Kind kind;
  Address line;
  Cycle now;
  Address pc = 0;
  Sequence sequence = 0;
  // An older branch or store can still have its instruction squashed.
  bool speculative = false;
  bool second_line = false;  // Or a later one.
  bool can_retry = false;    // If not, it queues for an MSHR.

  bool reads_data() const { return kind == Kind::kLoad || kind == Kind::kPrefetch; }
  bool is_data() const { return kind <= Kind::kStore; }
  bool is_translation() const { return kind >= Kind::kDataTranslation; }
};

struct Answer {
  enum class Kind : uint8_t {
    kDone,      // At `cycle`.
    kNoMshr,    // Ask again at `cycle`. Only for a request that can retry.
    kWhenSafe,  // Ask again once it is not speculative.
  };

  Cycle cycle = 0;
  Kind kind = Kind::kDone;

  static constexpr Answer when_safe() { return {0, Kind::kWhenSafe}; }
  bool done() const { return kind == Kind::kDone; }
};

// A line that an access brought into one cache.
struct CacheFill {
  struct Victim {
    Address line;
    uint64_t last_use;
  };

  Level level;
  Address line;
  std::optional<Victim> victim;
  uint64_t evictions = 0;  // How many there had been in all, once it was made.
};

class MemorySystem {
 public:
  virtual ~MemorySystem() = default;

  // What the baseline does: fills, evicts, updates replacement state and trains the prefetcher.
  virtual Answer access(const MemoryRequest& request) = 0;
  // Takes as long, and holds an MSHR on a miss, but changes no cache or TLB.
  virtual Answer peek(const MemoryRequest& request) = 0;
  // Changes what `access` would, with data that the design has by `ready`. It needs no MSHR.
  virtual void install(const MemoryRequest& request, Cycle ready) = 0;

  // These three have no effect. `holds` is about the first level, or the TLB.
  virtual bool holds(const MemoryRequest& request) = 0;
  virtual Cycle arrival(const MemoryRequest& request) = 0;
  virtual size_t free_mshrs(Cycle now) const = 0;

  // Those of the latest `access` or `install`.
  virtual std::span<const CacheFill> fills() const = 0;
  // Removes the line, and puts back the one that the set would hold without it: its victim, or one
  // that a later fill evicted in the victim's place. Returns how many cycles that takes.
  virtual Cycle undo(const CacheFill& fill, Cycle now) = 0;
};

}  // namespace seqct
