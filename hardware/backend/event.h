// What a core does to its microarchitectural state.
#pragma once

#include <string_view>

#include "hardware/defence/memory_system.h"

namespace seqct {

// Why two runs can differ.
enum class Source : uint8_t { kSequential, kPht, kBtb, kRsb, kStl, kBtu, kLvi, kLatency };

constexpr std::string_view name_of(Source source) {
  constexpr std::string_view names[] = {"sequential", "pht", "btb", "rsb",
                                        "stl",        "btu", "lvi", "latency"};
  return names[static_cast<int>(source)];
}

// The source of a wrong path that the predictor chose.
constexpr Source source_of(BranchKind kind) {
  return kind == BranchKind::kConditional ? Source::kPht
         : kind == BranchKind::kReturn    ? Source::kRsb
                                          : Source::kBtb;
}

// The outermost wrong path that an instruction is on.
struct Speculation {
  Source source = Source::kSequential;
  Address origin = 0;  // The mispredicted branch, or the load that bypassed a store.
};

struct Event {
  enum class Kind : uint8_t {
    kFetch,  // `address` is a line, here and down to kEvict.
    kLoad,
    kStore,
    kFlush,
    kFill,
    kEvict,
    kTranslateCode,  // `address` is a page.
    kTranslateData,
    kPredict,  // `address` is a target.
    kResolve,
    kSquash,  // `address` is the branch, or the bypassed store.
    kBtuHit,
    kBtuMiss,
    kBtuEvict,
    // A variable-time unit is done. `address` is a digest of the operands.
    kDivide,
    kHiddenTranslation,  // Of this page, by a design that keeps it out of the TLB.
    kMshr,               // A miss that fills no cache holds one until `cycle`.
    kHolds,  // The L1D ends with this line, and `cycle` lines of its set were used after it.
    kEnd,
  };

  Kind kind;
  Level level;  // Of a fill or an eviction.
  Address address;
  Cycle cycle;

  // No observer sees these. They explain a difference once it has been seen.
  Address pc;
  Speculation speculation;
};

constexpr std::string_view name_of(Event::Kind kind) {
  constexpr std::string_view names[] = {"fetch",      "load",    "store",    "flush",     "fill",
                                        "evict",      "itlb",    "dtlb",     "predict",   "resolve",
                                        "squash",     "btu-hit", "btu-miss", "btu-evict", "divide",
                                        "hidden-tlb", "mshr",    "holds",    "end"};
  return names[static_cast<int>(kind)];
}

}  // namespace seqct
