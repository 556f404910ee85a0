// Explains why a pair's hardware traces differ.
#include "harness/relational/tester.h"

namespace seqct {
namespace {

using enum Cause::Kind;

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
  if ((event.kind == kTranslateData || event.kind == kSquash) && instruction) {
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
  const auto divergence_seen_by = [&](const ObserverKind& observer) {
    return find_divergence<Event>([&](int side, Block kept) {
      return backend_for(design_)
          .run(pair.inputs[side], {&design_, &observer, pair.start, kept})
          .trace;
    });
  };
  auto divergence = divergence_seen_by(observer_);
  // An observer of final state does not say when the runs parted.
  if (divergence && culprit(*divergence).kind == Event::Kind::kEnd) {
    divergence = divergence_seen_by(ObserverKind::named("full"));
  }
  if (!divergence) {
    Cause cause = cause_at(kCrash, program_.registers.pc);
    cause.detail = "the backend did not repeat a difference that it had shown";
    return cause;
  }
  const Event& event = culprit(*divergence);
  Cause cause = cause_at(kViolation, event.pc,
                         std::string(transmitter_of(event, machine_.instruction_at(event.pc))));
  cause.source = event.speculation.source;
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

}  // namespace seqct
