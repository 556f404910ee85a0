#include "hardware/faults/fault.h"

#include "hardware/designs/spt.h"
#include "hardware/faults/published.h"

namespace seqct {
namespace {

using enum BranchKind;
using By = Steering::By;

struct NoRollback : Btu {
  using Btu::Btu;
  void undo(Cursor&, const Cursor&) override {}
};

struct LostCheckpoint : Btu {
  using Btu::Btu;
  void write_checkpoint(const Hint&, const Cursor&) override {}
};

struct WrongRestart : Btu {
  using Btu::Btu;
  Address advance(const Hint& hint, Cursor& cursor) override {
    const uint64_t before = cursor.elements_done;
    const Address target = Btu::advance(hint, cursor);
    const bool ended =
        cursor.elements_done != before && cursor.elements_done % hint.trace.elements.size() == 0;
    if (ended) Btu::advance(hint, cursor);
    return target;
  }
};

struct PredictsOnMiss : Frontend {
  using Frontend::Frontend;
  Steering steer(const Branch& branch, Sequence sequence, Cycle now) override {
    const uint64_t misses = btu().counters().misses;
    const Steering steering = Frontend::steer(branch, sequence, now);
    return btu().counters().misses == misses ? steering : Steering{By::kPredictor};
  }
};

struct PredictsUntraced : Frontend {
  using Frontend::Frontend;
  Steering steer(const Branch& branch, Sequence sequence, Cycle now) override {
    const Steering steering = Frontend::steer(branch, sequence, now);
    return steering.by == By::kExecution ? Steering{By::kPredictor} : steering;
  }
};

struct ShortRanges : Frontend {
  using Frontend::Frontend;
  void reset(const Design& design, std::span<const Range> crypto, const TraceSet& traces) override {
    ranges.assign(crypto.begin(), crypto.end());
    for (Range& range : ranges) --range.end;
    Frontend::reset(design, ranges, traces);
  }
  std::vector<Range> ranges;
};

template <BranchKind... kOpen>
struct LeakyGate : Frontend {
  using Frontend::Frontend;
  bool gates(BranchKind via) const override { return ((via != kOpen) && ...); }
};

struct PushesCryptoCalls : Frontend {
  using Frontend::Frontend;
  bool pushes_return(const Branch& branch, Address) const override { return branch.is_call(); }
};

bool crosses_line(Range range) { return line_of(range.begin) != line_of(range.end - 1); }
bool is_partial(const Overlap& o) {
  return o.loaded.begin < o.stored.begin || o.loaded.end > o.stored.end;
}
bool is_vector(const Overlap& o) { return o.loaded.size() > sizeof(uint64_t); }
bool is_wide(const Overlap& o) { return o.loaded.size() > kXmmSize; }
bool is_split_load(const Overlap& o) { return crosses_line(o.loaded); }
bool is_split_store(const Overlap& o) { return crosses_line(o.stored); }
bool is_atomic(const Overlap& o) { return o.load.atomic; }
bool is_distant(const Overlap& o) { return o.stores_between; }

template <bool (*kOverlooked)(const Overlap&)>
struct Bypasses : Frontend {
  using Frontend::Frontend;
  bool may_bypass(const Overlap& overlap) const override { return kOverlooked(overlap); }
};

bool is_store(const Instruction& instruction) { return instruction.stores && !instruction.loads; }
bool is_branch(const Instruction& instruction) { return instruction.branch.kind == kConditional; }
bool is_division(const Instruction& instruction) { return instruction.is_variable_time(); }
bool is_prefetch(const Instruction& instruction) { return instruction.effect == Effect::kPrefetch; }
bool is_masked(const Instruction& instruction) { return instruction.by_element; }

template <bool (*kForgotten)(const Instruction&)>
struct Forgets : Spt {
  Sequence transmitted_public_at(const Step& step) const override {
    const Instruction& instruction = step.instruction;
    return kForgotten(instruction) && !instruction.repeats ? 0 : Spt::transmitted_public_at(step);
  }
};

void truncate_far_targets(Hint& hint) {
  for (Address& target : hint.trace.far_targets) {
    target = hint.pc + (static_cast<int64_t>((target - hint.pc) << 52) >> 52);
  }
}

// A count above 255 is split into elements. A counter that wraps keeps only the remainder.
void wrap_repetitions(Hint& hint) {
  for (PatternElement& element : hint.trace.patterns) {
    if (element.repetitions == kMostRepetitions) element.repetitions = 1;
  }
}

void drop_guard(Hint& hint) { hint.guarded = false; }

template <typename T>
std::unique_ptr<Frontend> with_frontend(const BtuConfig& config, BtuPort& port) {
  return std::make_unique<T>(std::make_unique<Btu>(config, port));
}

template <typename T>
std::unique_ptr<Frontend> with_btu(const BtuConfig& config, BtuPort& port) {
  return std::make_unique<Frontend>(std::make_unique<T>(config, port));
}

constexpr Fault kFaults[] = {
    {.name = "no-rollback",
     .description = "A squash leaves the BTU where fetch had taken it",
     .trigger = Fault::Trigger::kInterrupts,
     .frontend = with_btu<NoRollback>},
    {.name = "lost-checkpoint",
     .description = "An evicted entry's position is not written back",
     .trigger = Fault::Trigger::kContextSwitches,
     .frontend = with_btu<LostCheckpoint>},
    {.name = "wrong-restart",
     .description = "At End of Trace the BTU starts again from the second outcome",
     .frontend = with_btu<WrongRestart>},
    {.name = "truncated-offset",
     .description = "A far target is cut to its 12-bit field",
     .alter = truncate_far_targets},
    {.name = "repetition-wraps",
     .description = "A repetition count wraps at eight bits",
     .alter = wrap_repetitions},
    {.name = "no-guard",
     .description = "Traces are still replayed after the program leaves its profiled paths",
     .alter = drop_guard},
    {.name = "two-input-traces",
     .description = "Algorithm 2 as published: a branch is traced if two inputs agree on it",
     .procedure = "paper"},
    {.name = "predict-on-miss",
     .description = "A branch that misses in the BTU is predicted",
     .frontend = with_frontend<PredictsOnMiss>},
    {.name = "predict-untraced",
     .description = "A crypto branch without a trace is predicted",
     .frontend = with_frontend<PredictsUntraced>},
    {.name = "range-off-by-one",
     .description = "Each crypto range ends one byte early, which leaves out a final return",
     .frontend = with_frontend<ShortRanges>},
    {.name = "gate-open-btb",
     .description = "The gate lets indirect jumps and calls through",
     .frontend = with_frontend<LeakyGate<kIndirectJump, kIndirectCall>>},
    {.name = "gate-open-rsb",
     .description = "The gate lets returns through",
     .frontend = with_frontend<LeakyGate<kReturn>>},
    {.name = "gate-open-taken",
     .description = "The gate lets the taken side of a conditional branch through",
     .frontend = with_frontend<LeakyGate<kConditional>>},
    {.name = "gate-open-call",
     .description = "The gate lets direct calls through",
     .frontend = with_frontend<LeakyGate<kCall>>},
    {.name = "gate-open-jump",
     .description = "The gate lets direct jumps through",
     .frontend = with_frontend<LeakyGate<kJump>>},
    {.name = "gate-open-fall-through",
     .description = "The gate lets execution fall through into crypto code",
     .frontend = with_frontend<LeakyGate<kNone>>},
    {.name = "crypto-calls-on-rsb",
     .description = "A call into crypto code pushes on the RSB, and no return pops it",
     .design = "cassandra-ungated",
     .frontend = with_frontend<PushesCryptoCalls>},
    {.name = "partial-overlap-bypass",
     .description = "A load bypasses a store that holds only some of its bytes",
     .frontend = with_frontend<Bypasses<is_partial>>},
    {.name = "vector-bypass",
     .description = "The dependants of a load that is wider than 8 bytes are not held",
     .frontend = with_frontend<Bypasses<is_vector>>},
    {.name = "wide-vector-bypass",
     .description = "The dependants of a load that is wider than 16 bytes are not held",
     .cpu = "x86-64-v3",
     .frontend = with_frontend<Bypasses<is_wide>>},
    {.name = "split-load-bypass",
     .description = "The dependants of a load that crosses a line are not held",
     .frontend = with_frontend<Bypasses<is_split_load>>},
    {.name = "split-store-bypass",
     .description = "A store that crosses a line holds no load's dependants",
     .frontend = with_frontend<Bypasses<is_split_store>>},
    {.name = "atomic-bypass",
     .description = "The dependants of a locked instruction are not held",
     .frontend = with_frontend<Bypasses<is_atomic>>},
    {.name = "nearest-store-only",
     .description = "A load's dependants wait only for the nearest older store",
     .frontend = with_frontend<Bypasses<is_distant>>},
    {.name = "tlb-only",
     .description =
         "A speculative store with a tainted address is not held back, and fills the TLB",
     .design = "spt",
     .observer = "pages",
     .defence = make_defence<Forgets<is_store>>},
    {.name = "icache-only",
     .description = "A speculative branch on tainted flags resolves, and redirects fetch",
     .design = "spt",
     .observer = "lines",
     .defence = make_defence<Forgets<is_branch>>},
    {.name = "timing-only",
     .description = "A speculative division of tainted values keeps the divider busy",
     .design = "spt",
     .contract = "ct+div-seq",
     .defence = make_defence<Forgets<is_division>>},
    {.name = "prefetch-only",
     .description = "A speculative prefetch of a tainted address is not held back",
     .design = "spt",
     .observer = "l1d",
     .defence = make_defence<Forgets<is_prefetch>>},
    {.name = "masked-only",
     .description = "A speculative gather or masked access of tainted addresses is not held back",
     .design = "spt",
     .observer = "l1d",
     .cpu = "x86-64-v3",
     .defence = make_defence<Forgets<is_masked>>},
    {.name = "invisispec-eviction",
     .description = "A speculative miss in a full set still evicts a line",
     .design = "invisispec",
     .observer = "caches",
     .defence = make_defence<EvictsOnMiss>},
    {.name = "cleanupspec-store",
     .description = "What a speculative store brought in is not undone",
     .design = "cleanupspec",
     .observer = "caches",
     .defence = make_defence<LeavesStores>},
    {.name = "cleanupspec-split",
     .description = "The second line of an access that crosses a line is not undone",
     .design = "cleanupspec",
     .observer = "caches",
     .defence = make_defence<LeavesSecondLines>},
    {.name = "cleanupspec-overclean",
     .description = "The undo removes a line that an older load, executed later, also used",
     .design = "cleanupspec",
     .observer = "caches",
     .defence = make_defence<CleansTooMuch>},
    {.name = "stt-store-tlb",
     .description = "A speculative store with a tainted address fills the TLB",
     .design = "stt",
     .contract = "arch-seq",
     .observer = "tlbs",
     .defence = make_defence<TranslatesTaintedStores>},
    {.name = "speclfb-first-load",
     .description = "The first speculative load in the queue is not protected",
     .design = "speclfb",
     .observer = "caches",
     .defence = make_defence<TrustsFirstLoad>},
    {.name = "ghostminion-mshr",
     .description = "An older miss cannot take a younger one's MSHR",
     .design = "ghostminion",
     .observer = "time",
     .defence = make_defence<KeepsMshrs>},
    {.name = "ghostminion-port",
     .description = "A speculative instruction may occupy a unit that is not pipelined",
     .design = "ghostminion",
     .contract = "ct+div-seq",
     .observer = "time",
     .defence = make_defence<SharesUnits>},
};

}  // namespace

std::span<const Fault> Fault::all() { return kFaults; }

const Fault& Fault::named(std::string_view name) { return find_named(kFaults, name, "fault"); }

}  // namespace seqct
