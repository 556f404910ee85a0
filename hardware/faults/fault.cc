#include "hardware/faults/fault.h"

#include "hardware/designs/spt.h"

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

struct BypassesPartialOverlaps : Frontend {
  using Frontend::Frontend;
  bool allows_store_bypass() const override { return true; }
  bool may_bypass(Range load, Range store) const override {
    return load.begin < store.begin || load.end > store.end;
  }
};

bool is_store(const Instruction& instruction) { return instruction.stores && !instruction.loads; }
bool is_branch(const Instruction& instruction) { return instruction.branch.kind == kConditional; }
bool is_division(const Instruction& instruction) { return instruction.is_variable_time(); }

template <bool (*kForgotten)(const Instruction&)>
struct Forgets : Spt {
  Cycle transmitted_public_at(const Step& step) const override {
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
     .frontend = with_frontend<BypassesPartialOverlaps>},
    {.name = "tlb-only",
     .description =
         "A speculative store with a tainted address is not held back, and fills the TLB",
     .design = "spt",
     .observer = "pages",
     .issue_rules = make_rules<Forgets<is_store>>},
    {.name = "icache-only",
     .description = "A speculative branch on tainted flags resolves, and redirects fetch",
     .design = "spt",
     .observer = "lines",
     .issue_rules = make_rules<Forgets<is_branch>>},
    {.name = "timing-only",
     .description = "A speculative division of tainted values keeps the divider busy",
     .design = "spt",
     .contract = "ct+div-seq",
     .issue_rules = make_rules<Forgets<is_division>>},
};

}  // namespace

std::span<const Fault> Fault::all() { return kFaults; }

const Fault& Fault::named(std::string_view name) { return find_named(kFaults, name, "fault"); }

}  // namespace seqct
