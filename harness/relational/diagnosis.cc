// Explains why a pair's hardware traces differ.
#include "harness/relational/diagnosis.h"

#include <set>

#include "hardware/backend/delay.h"

namespace seqct {
namespace {

using enum Cause::Kind;

// The pipeline is logged for this many cycles on each side of a difference.
constexpr Cycle kLoggedCycles = 5000;

std::optional<Divergence<Event>> divergence_of(Tester& tester, const Pair& pair,
                                               const ObserverKind& observer) {
  return find_divergence<Event>(
      [&](int side, Block kept) { return tester.inspect(pair, side, observer, kept).trace; });
}

Range logged_around(Cycle cycle) {
  return {cycle - std::min(cycle, kLoggedCycles), cycle + kLoggedCycles};
}

std::array<HardwareRun, 2> logged_runs(Tester& tester, const Pair& pair, Cycle cycle) {
  return {tester.inspect(pair, 0, tester.observer(), {}, logged_around(cycle)),
          tester.inspect(pair, 1, tester.observer(), {}, logged_around(cycle))};
}

std::string_view transmitter_of(const Instruction* instruction) {
  return !instruction                      ? "fetch"
         : instruction->is_variable_time() ? unit_name_of(*instruction)
         : instruction->is_branch()        ? "branch"
         : instruction->loads              ? "load"
         : instruction->stores             ? "store"
                                           : "computation";
}

// The logs do not always say what an instruction waited for, but its kind narrows that down.
Resource resource_for(const Instruction* delayed, Resource logged) {
  if (!delayed || (logged != Resource::kPort && logged != Resource::kDataCache)) return logged;
  if (logged == Resource::kDataCache && !delayed->memory.empty()) return logged;
  return delayed->unit == Unit::kDivider || delayed->float_divides ? Resource::kDivider
                                                                   : Resource::kPort;
}

// The events from a little before the wrong path that leaks to a little after the difference.
void keep_timelines(const Divergence<Event>& divergence, Cause& cause) {
  constexpr size_t kLongestLead = 60, kContext = 8;
  const std::vector<Event>& events = divergence.traces[0].details;
  size_t first = divergence.index;
  while (first && divergence.index - first < kLongestLead &&
         events[first - 1].speculation.source != Source::kSequential) {
    --first;
  }
  first -= std::min(first, kContext);
  cause.parted_at = divergence.index - first;
  for (int side : {0, 1}) {
    const std::vector<Event>& all = divergence.traces[side].details;
    cause.timelines[side].assign(all.begin() + first,
                                 all.begin() + std::min(all.size(), divergence.index + kContext));
  }
}

// Of the two events at which the runs part, the one that the leaking instruction caused. When one
// run has an extra event, the other shows whatever came next, which is often the squash.
const Event& culprit(const Divergence<Event>& divergence) {
  const auto rank = [&](const Event& event, const HardwareTrace& trace) {
    const bool continues = divergence.index && trace.details[divergence.index - 1].pc == event.pc;
    return 4 * (event.speculation.source != Source::kSequential) +
           2 * (event.kind == Event::Kind::kDivide) + continues;
  };
  const Event* best = nullptr;
  for (const HardwareTrace& trace : divergence.traces) {
    if (divergence.index >= trace.details.size()) continue;
    const Event& event = trace.details[divergence.index];
    if (!best || rank(event, trace) > rank(*best, trace)) best = &event;
  }
  return *best;
}

std::string_view transmitter_of(const Event& event, const Instruction* instruction) {
  using enum Event::Kind;
  if (event.kind == kDivide) return instruction ? unit_name_of(*instruction) : "division";
  const bool branches = instruction && instruction->is_branch();
  if (branches && event.kind >= kPredict && event.kind <= kBtuEvict) return "branch";
  if (event.kind == kFetch || event.kind == kTranslateCode) return "fetch";
  if (event.kind == kLoad || event.kind == kStore) return name_of(event.kind);
  if ((event.kind == kTranslateData || event.kind == kHiddenTranslation || event.kind == kSquash) &&
      instruction) {
    return instruction->effect == Effect::kFlush        ? "flush"
           : instruction->stores && !instruction->loads ? "store"
                                                        : "load";
  }
  return name_of(event.kind);
}

}  // namespace

bool Tester::leaks_without_fault(const Pair& pair) {
  const TraceSet traces = analyse(machine_, Procedure::named("taint"), profile_seed_).traces;
  backend_->load(program_, traces);
  const auto digest = [&](int side) {
    return run(pair.inputs[side], pair.start, sound_design_).trace.digest;
  };
  const bool leaks = digest(0) != digest(1);
  backend_->load(program_, traces_);
  return leaks;
}

Cause Tester::diagnose(const Pair& pair) {
  auto divergence = divergence_of(*this, pair, observer_);
  // An observer of final state does not say when the runs parted.
  const bool sees_only_end = divergence && culprit(*divergence).kind == Event::Kind::kEnd;
  if (sees_only_end) divergence = divergence_of(*this, pair, ObserverKind::named("full"));
  if (!divergence) {
    Cause cause = cause_at(kCrash, program_.registers.pc);
    cause.detail = "the backend did not repeat a difference that it had shown";
    return cause;
  }
  Event event = culprit(*divergence);
  std::string_view transmitter = transmitter_of(event, machine_.instruction_at(event.pc));
  // An instruction on the right path may differ only because a wrong path has held it up.
  const bool may_be_innocent = event.speculation.source == Source::kSequential;
  std::optional<Delay> delay;
  if (may_be_innocent ||
      (sees_only_end && (observer_.sees_time || observer_.reads_replacement_state))) {
    auto [first, second] = logged_runs(*this, pair, event.cycle);
    delay = first_delay({std::move(first.passages), std::move(second.passages)});
  }
  if (delay && delay->cause && event.speculation.source == Source::kSequential) {
    event.pc = delay->cause->pc;
    event.speculation = delay->cause->speculation;
    transmitter = transmitter_of(machine_.instruction_at(event.pc));
  }
  Cause cause = cause_at(kViolation, event.pc, std::string(transmitter));
  cause.source = event.speculation.source;
  if (delay && cause.source != Source::kSequential) {
    cause.resource = name_of(resource_for(machine_.instruction_at(delay->pc), delay->resource));
    cause.delayed = delay->pc;
    cause.delayed_instruction = machine_.disassemble_at(delay->pc);
  }
  cause.caused_by_fault = fault_ && !leaks_without_fault(pair);
  keep_timelines(*divergence, cause);
  if (cause.source != Source::kSequential) {
    cause.origin = event.speculation.origin;
    cause.origin_in_crypto = covers(program_.crypto, cause.origin);
    cause.origin_instruction = machine_.disassemble_at(cause.origin);
  } else if (event.kind == Event::Kind::kDivide) {
    cause.source = Source::kLatency;
  }
  return cause;
}

HardwareRun Tester::inspect(const Pair& pair, int side, const ObserverKind& observer, Block kept,
                            Range logged) {
  return backend_for(design_).run(pair.inputs[side], {.design = &design_,
                                                      .observer = &observer,
                                                      .start = pair.start,
                                                      .kept = kept,
                                                      .logged = logged});
}

SideBySide side_by_side(Tester& tester, const Finding& finding) {
  constexpr size_t kEventsBefore = 12, kEventsAfter = 40;
  tester.load(finding.program);
  tester.use(finding.traces);
  const auto divergence = divergence_of(tester, finding.pair, ObserverKind::named("full"));
  SideBySide result{.differs = divergence.has_value()};
  auto runs = logged_runs(tester, finding.pair, divergence ? culprit(*divergence).cycle : 0);
  std::set<Address> pcs;
  for (int side : {0, 1}) {
    result.cycles[side] = runs[side].counters.cycles;
    result.passages[side] = std::move(runs[side].passages);
    for (const Passage& passage : result.passages[side]) pcs.insert(passage.pc);
    if (!divergence) continue;
    const std::vector<Event>& all = divergence->traces[side].details;
    result.parted_at = std::min(divergence->index, kEventsBefore);
    result.events[side].assign(
        all.begin() + (divergence->index - result.parted_at),
        all.begin() + std::min(all.size(), divergence->index + kEventsAfter));
    for (const Event& event : result.events[side]) pcs.insert(event.pc);
  }
  for (Address pc : pcs) result.listing.push_back({pc, tester.machine().disassemble_at(pc)});
  return result;
}

}  // namespace seqct
