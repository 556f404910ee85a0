#include "harness/relational/tester.h"

#include "contracts/inputs.h"
#include "gem5-cassandra/embedded/core.h"

namespace seqct {
namespace {

using enum Cause::Kind;

void count(const HardwareRun& run, Tally& tally) {
  ++tally.simulated_cases;
  tally.instructions += run.outcome.instructions;
  tally.cycles += run.counters.cycles;
  tally.crypto_branches += run.counters.branches.crypto;
  tally.replayed_branches += run.counters.branches.replayed;
  tally.wrongly_replayed_branches += run.counters.branches.replayed_wrongly;
  tally.btu_evictions += run.counters.btu.evictions;
}

// Of the two events at which the runs part, the one that the leaking instruction caused. When one
// run has an extra event, the other shows whatever came next, which is often the squash.
const Event& culprit(const Divergence<Event>& divergence) {
  const auto rank = [](const Event& event) {
    return 2 * (event.speculation.source != Source::kSequential) +
           (event.kind == Event::Kind::kDivide);
  };
  const Event* best = nullptr;
  for (const HardwareTrace& trace : divergence.traces) {
    if (divergence.index >= trace.details.size()) continue;
    const Event& event = trace.details[divergence.index];
    if (!best || rank(event) > rank(*best)) best = &event;
  }
  return *best;
}

std::string_view transmitter_of(const Event& event, const Instruction* instruction) {
  using enum Event::Kind;
  if (event.kind == kDivide) return "division";
  if (event.kind == kResolve) return "branch";
  if (event.kind == kFetch || event.kind == kTranslateCode) return "fetch";
  if (event.kind == kLoad || event.kind == kStore) return name_of(event.kind);
  if (event.kind == kTranslateData && instruction) {
    return instruction->effect == Effect::kFlush        ? "flush"
           : instruction->stores && !instruction->loads ? "store"
                                                        : "load";
  }
  return name_of(event.kind);
}

}  // namespace

std::string_view name_of(Observation::Kind kind) {
  constexpr std::string_view names[] = {"branch", "load", "store", "division", "value"};
  return names[static_cast<int>(kind)];
}

bool Tester::Expectation::finished() const {
  return runs[0].outcome.ending.finished() && runs[1].outcome.ending.finished();
}

Tester::Tester(const Settings& settings)
    : design_(Design::named(settings.design)),
      procedure_(Procedure::named(settings.procedure)),
      machine_(kernel_),
      model_(machine_, Contract::named(settings.contract)),
      observer_(ObserverKind::named(settings.observer)),
      backend_(std::make_unique<Core>(machine_, settings.core)) {}

void Tester::load(Program program) {
  program_ = std::move(program);
  machine_.load(program_);
}

Analysis Tester::profile(uint64_t seed) {
  Analysis analysis = analyse(machine_, procedure_, seed);
  use(analysis.traces);
  return analysis;
}

void Tester::use(TraceSet traces) {
  traces_ = std::move(traces);
  backend_->load(program_, traces_);
}

Tester::Expectation Tester::boost(Pair& pair, Random& random) {
  auto& [first, second] = pair.inputs;
  ContractRun run = model_.run_with_taint(first);
  first.declassified = machine_.declassified();
  second = seqct::boost(program_, first, model_.taint().free_words(), run.exposed, random);
  const bool suspect = !run.secret_sites.empty() || !run.secret_divisions.empty();
  return {{std::move(run), suspect ? model_.run_with_taint(second) : model_.run(second)}};
}

Tester::Expectation Tester::expect(const Pair& pair) {
  return {{model_.run_with_taint(pair.inputs[0]), model_.run_with_taint(pair.inputs[1])}};
}

HardwareRun Tester::run(const Input& input, const StartState& start, const Design& design,
                        std::vector<Range> outputs) {
  return backend_->run(input, {&design, &observer_, start, {}, std::move(outputs)});
}

Tester::Comparison Tester::compare(const Pair& pair, const Expectation& expected,
                                   const Design& design, Tally& tally) {
  Comparison comparison;
  std::array<uint64_t, 2> digests;
  for (int side : {0, 1}) {
    const HardwareRun actual = run(pair.inputs[side], pair.start, design);
    count(actual, tally);
    digests[side] = actual.trace.digest;
    if (actual.counters.branches.replayed_wrongly) {
      Cause& cause = comparison.stale_trace.emplace(
          cause_at(kStaleTrace, actual.counters.branches.first_replayed_wrongly));
      cause.source = Source::kBtu;
      cause.detail = "the trace of this branch steered fetch down a wrong path";
    }
    if (!comparison.problem) {
      comparison.problem = problem_with(expected.runs[side].outcome, actual.outcome);
    }
  }
  if (comparison.problem) {
    tally.unjudged_cases += 2;
    return comparison;
  }
  if (pair.inputs[0].bytes != pair.inputs[1].bytes) tally.effective_cases += 2;
  comparison.differs = digests[0] != digests[1];
  tally.violating_cases += 2 * comparison.differs;
  return comparison;
}

Cause Tester::diagnose(const Pair& pair, const Design& design) {
  const auto divergence_seen_by = [&](const ObserverKind& observer) {
    return find_divergence<Event>([&](int side, Block kept) {
      return backend_->run(pair.inputs[side], {&design, &observer, pair.start, kept}).trace;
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
  if (cause.source != Source::kSequential) {
    cause.origin = event.speculation.origin;
    cause.origin_in_crypto = covers(program_.crypto, cause.origin);
    cause.origin_instruction = machine_.disassemble_at(cause.origin);
  } else if (event.kind == Event::Kind::kDivide) {
    cause.source = Source::kLatency;
  }
  return cause;
}

Cause Tester::locate(const Pair& pair) {
  const auto divergence = find_divergence<Observation>(
      [&](int side, Block kept) { return model_.run(pair.inputs[side], kept).trace; });
  const auto& [a, b] = divergence.value().traces;
  const Observation& first =
      (divergence->index < a.details.size() ? a : b).details[divergence->index];
  return cause_at(kNotConstantTime, first.pc, std::string(name_of(first.kind)));
}

std::optional<Cause> Tester::problem_with(const Outcome& outcome) const {
  if (outcome.ending.finished()) return std::nullopt;
  constexpr Cause::Kind kinds[] = {{}, kUnsupported, kFault, kTimeout, kCrash};
  Cause cause = cause_at(kinds[static_cast<int>(outcome.ending.kind)], outcome.ending.pc);
  cause.detail = outcome.ending.detail;
  return cause;
}

std::optional<Cause> Tester::problem_with(const Outcome& expected, const Outcome& actual) const {
  if (!actual.ending.finished()) return problem_with(actual);
  if (actual.digest == expected.digest && actual.instructions == expected.instructions) {
    return std::nullopt;
  }
  Cause cause = cause_at(kDisagreement, program_.registers.pc);
  cause.detail = "the backend's architectural result differs from the contract model's";
  return cause;
}

Cause Tester::cause_at(Cause::Kind kind, Address pc, std::string transmitter) const {
  const bool crypto = covers(program_.crypto, pc);
  return {.kind = kind,
          .pc = pc,
          .pc_in_crypto = crypto,
          .origin_in_crypto = crypto,
          .transmitter = std::move(transmitter),
          .instruction = machine_.disassemble_at(pc)};
}

Finding Tester::finding(Cause cause, const Pair& pair) const {
  return {std::move(cause), program_, traces_, pair};
}

}  // namespace seqct
