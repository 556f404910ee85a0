#include "harness/relational/tester.h"

#include "contracts/inputs.h"
#include "gem5-cassandra/client/gem5_backend.h"
#include "hardware/backend/two_cores.h"
#include "hardware/embedded/core.h"
#include "harness/generator/listing.h"

namespace seqct {
namespace {

using enum Cause::Kind;

std::unique_ptr<Backend> make_backend(Machine& machine, Recording* recording,
                                      const Settings& settings,
                                      Core::MakeFrontend frontend = nullptr) {
  return std::make_unique<TwoCores>([=, &machine](bool small) -> std::unique_ptr<Backend> {
    if (settings.gem5_command.empty()) {
      return std::make_unique<Core>(machine, small ? settings.small_core : settings.core, frontend,
                                    recording);
    }
    std::array commands{settings.gem5_command, settings.custom_gem5_command};
    for (auto& command : commands) command.push_back(small ? "small_core" : "core");
    return std::make_unique<Gem5Backend>(machine, commands[0], commands[1]);
  });
}

Contract contract_of(const Settings& settings) {
  Contract contract = Contract::named(settings.contract);
  contract.window = settings.contract_window;
  contract.nesting = settings.contract_nesting;
  return contract;
}

void count(const HardwareRun& run, Tally& tally) {
  ++tally.simulated_cases;
  tally.instructions += run.outcome.instructions;
  tally.cycles += run.counters.cycles;
  tally.crypto_branches += run.counters.branches.crypto;
  tally.replayed_branches += run.counters.branches.replayed;
  tally.wrongly_replayed_branches += run.counters.branches.replayed_wrongly;
  tally.btu_evictions += run.counters.btu.evictions;
}

}  // namespace

std::string_view name_of(Observation::Kind kind) {
  constexpr std::string_view names[] = {"branch", "load",        "store",    "division",
                                        "value",  "system-call", "assertion"};
  return names[static_cast<int>(kind)];
}

bool Tester::Expectation::finished() const {
  return runs[0].outcome.ending.finished() && runs[1].outcome.ending.finished();
}

Tester::Tester(const Settings& settings)
    : fault_(settings.fault.empty() ? nullptr : &Fault::named(settings.fault)),
      sound_design_(Design::named(settings.design)),
      faulty_design_(sound_design_),
      design_(fault_ ? faulty_design_ : sound_design_),
      lvi_(settings.lvi),
      on_gem5_(!settings.gem5_command.empty()),
      procedure_(Procedure::named(settings.procedure)),
      machine_(kernel_),
      model_(machine_, contract_of(settings)),
      observer_(ObserverKind::named(settings.observer)),
      backend_(make_backend(machine_, &recording_, settings)) {
  if (!fault_) return;
  if (fault_->defence) faulty_design_.defence = fault_->defence;
  faulty_backend_ = make_backend(machine_, &recording_, settings, fault_->frontend);
}

Backend& Tester::backend_for(const Design& design) {
  return &design == &faulty_design_ ? *faulty_backend_ : *backend_;
}

void Tester::load(Program program) {
  if (on_gem5_ && program.cpu > "x86-64") {
    throw std::invalid_argument("the program needs " + program.cpu + ", and gem5 runs only SSE2");
  }
  program_ = std::move(program);
  machine_.load(program_);
  instructions_.clear();
}

Analysis Tester::profile(uint64_t seed) {
  Analysis analysis = analyse(machine_, procedure_, profile_seed_ = seed);
  use(analysis.traces);
  return analysis;
}

void Tester::use(TraceSet traces) {
  for (const Hint& hint : traces.hints) {
    if (hint.mark == Hint::Mark::kTraced && !hint.trace.is_well_formed()) {
      throw std::invalid_argument("the traces are damaged");
    }
  }
  traces_ = std::move(traces);
  backend_->load(program_, traces_);
  if (!fault_) return;
  faulty_traces_ = traces_;
  if (fault_->alter) std::ranges::for_each(faulty_traces_.hints, fault_->alter);
  faulty_backend_->load(program_, faulty_traces_);
}

void Tester::choose_attack(uint64_t index, uint64_t seed, Pair& pair) {
  pair.start = StartState::numbered(index, seed);
  // Every third time through the states, the attacker fills the cache too.
  pair.start.full = index / StartState::kStates % 3 == 2;
  Random random(pair.start.seed);
  // An interrupt would show a declassified value before its time, so only some programs get them.
  const auto trigger = fault_ ? fault_->trigger : Fault::Trigger::kNone;
  if (trigger != Fault::Trigger::kNone || (is_in_sandbox(program_) && index % 8 == 7)) {
    pair.start.interrupt_every = random.between(4, 40);
    pair.start.interrupts_flush_btu = trigger == Fault::Trigger::kContextSwitches ||
                                      (trigger == Fault::Trigger::kNone && random.percent(50));
  }
  if (!lvi_) return;
  if (instructions_.empty()) {
    for (const Observation& each : model_.run(pair.inputs[0], 0).trace.details) {
      instructions_.push_back(each.pc);
    }
  }
  // An injected value is of most use as a pointer, to an input or to code.
  const Slot slot = random.pick(program_.slots);
  const bool to_code = !instructions_.empty() && (slot.in_register || random.percent(40));
  pair.inputs[0].injection = {{0, ~Address{0}},
                              to_code ? random.pick(instructions_) : slot.address};
}

Tester::Expectation Tester::boost(Pair& pair, Random& random) {
  auto& [first, second] = pair.inputs;
  ContractRun run = model_.run_with_taint(first);
  first.declassified = machine_.declassified();
  second = seqct::boost(program_, first, model_.taint().free_words(), run.exposed, random);
  const bool suspect = !run.secret_sites.empty() || !run.secret_divisions.empty();
  return {{std::move(run), suspect ? model_.run_with_taint(second) : model_.run(second)},
          machine_.marked_secret()};
}

Tester::Expectation Tester::expect(const Pair& pair) {
  return {{model_.run_with_taint(pair.inputs[0]), model_.run_with_taint(pair.inputs[1])},
          machine_.marked_secret()};
}

HardwareRun Tester::run(const Input& input, const StartState& start, const Design& design,
                        std::vector<Range> outputs, Follower* follower) {
  return backend_for(design).run(
      input, {&design, &observer_, start, {}, nullptr, std::move(outputs), follower});
}

HardwareRun Tester::counted_run(const Input& input, const StartState& start, const Design& design,
                                Tally& tally, Coverage* coverage, bool records) {
  if (records) recording_.request();
  HardwareRun run = backend_for(design).run(input, {&design, &observer_, start, {}, coverage});
  count(run, tally);
  return run;
}

std::optional<HardwareRun> Tester::counted_repeat(const Input& input, Tally& tally,
                                                  Coverage* coverage) {
  std::optional<HardwareRun> run = recording_.repeat(input, coverage);
  if (run) count(*run, tally);
  return run;
}

std::optional<Cause> Tester::stale_trace_in(const HardwareRun& run) const {
  if (!run.counters.branches.replayed_wrongly) return std::nullopt;
  Cause cause = cause_at(kStaleTrace, run.counters.branches.first_replayed_wrongly);
  cause.source = Source::kBtu;
  cause.detail = "the trace of this branch steered fetch down a wrong path";
  return cause;
}

Tester::Comparison Tester::compare(const Pair& pair, const Expectation& expected,
                                   const Design& design, Tally& tally, Coverage* coverage) {
  Comparison comparison;
  std::array<uint64_t, 2> digests;
  for (int side : {0, 1}) {
    const HardwareRun actual = counted_run(pair.inputs[side], pair.start, design, tally, coverage);
    digests[side] = actual.trace.digest;
    if (auto stale = stale_trace_in(actual)) comparison.stale_trace = std::move(stale);
    if (!comparison.problem) {
      comparison.problem = problem_with(expected.runs[side].outcome, actual.outcome);
    }
  }
  if (comparison.problem) {
    tally.unjudged_cases += 2;
    return comparison;
  }
  if (pair.inputs[0].bytes != pair.inputs[1].bytes || expected.marks_secrets)
    tally.effective_cases += 2;
  comparison.differs = digests[0] != digests[1];
  tally.violating_cases += 2 * comparison.differs;
  return comparison;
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
  if (actual.digest == expected.digest) return std::nullopt;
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
  return {std::move(cause), program_, traces_, pair, profile_seed_};
}

}  // namespace seqct
