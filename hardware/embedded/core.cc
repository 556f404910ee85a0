#include "hardware/embedded/core.h"

namespace seqct {
namespace {

using Path = Paths::Kind;

// From an instruction's becoming the oldest to its squash.
constexpr uint16_t kInterruptLatency = 1, kFaultLatency = 400;

// Whether the pipeline would crack both in the same way.
bool is_same(const Instruction& a, const Instruction& b) {
  return &a == &b || (a.pc() == b.pc() && a.branch.kind == b.branch.kind && a.effect == b.effect &&
                      a.loads == b.loads && a.stores == b.stores &&
                      a.is_variable_time() == b.is_variable_time());
}

}  // namespace

Core::Core(Machine& machine, const CoreConfig& config, MakeFrontend make_frontend,
           Recording* recording)
    : machine_(machine),
      on_request_(recording),
      config_(config),
      frontend_(make_frontend ? make_frontend(config.btu, *this)
                              : std::make_unique<Frontend>(std::make_unique<Btu>(
                                    config.btu, static_cast<BtuPort&>(*this)))),
      paths_(machine),
      pipeline_(config_, *frontend_, machine, paths_, recorder_) {}

HardwareRun Core::run(const Input& input, const Experiment& experiment) {
  HardwareRun run = attempt(input, experiment, false);
  return paths_.follower_missed_a_bookmark() ? attempt(input, experiment, true) : std::move(run);
}

HardwareRun Core::attempt(const Input& input, const Experiment& experiment, bool again) {
  const Program& program = machine_.program();
  follower_ = experiment.follower;
  if (follower_) follower_->start();
  recorder_.start(*experiment.observer, experiment.kept, follower_);
  frontend_->reset(*experiment.design, program.crypto, *traces_);
  recording_ =
      on_request_ && on_request_->start(input, experiment.coverage) ? on_request_ : nullptr;
  paths_.start(input.injection, follower_, recording_, again);
  defence_ = experiment.design->defence ? experiment.design->defence() : nullptr;
  pipeline_.reset(experiment, defence_.get());
  if (defence_) defence_->start(program);
  interrupt_every_ = experiment.start.interrupt_every;
  next_interrupt_ = interrupt_every_ ? Window::kFirst + interrupt_every_ : kNever;
  injects_ = input.injection.faulting.size();

  const Outcome outcome = machine_.run(input, *this);
  // A run that is cut short leaves instructions in flight, and the Machine can no longer go back.
  Window& window = pipeline_.window();
  for (Sequence each = window.head(); each < window.tail(); ++each) window[each].may_bypass = false;
  while (outcome.ending.finished() && !machine_.depth() && !window.empty()) pipeline_.cycle();

  if (experiment.observer->reads_replacement_state)
    pipeline_.hierarchy().report_replacement_state();
  const Counters counters = pipeline_.counters();
  HardwareRun run{outcome, recorder_.finish(counters.cycles), counters};
  for (Range range : experiment.outputs) run.outputs.push_back(machine_.memory().read(range));
  run.passages = pipeline_.take_passages();
  if (recording_) recording_->finish(run, experiment.coverage);
  return run;
}

// Returns false if the Machine was sent back first.
template <typename Condition>
bool Core::run_until(Condition condition) {
  while (!condition()) {
    pipeline_.cycle();
    if (paths_.take_moved()) return false;
  }
  return true;
}

// The wrong path can go no further.
void Core::await_squash() {
  if (paths_.next() < pipeline_.window().tail()) pipeline_.drop_from(paths_.next());
  pipeline_.fetch_unit().stop();
  run_until([] { return false; });
}

[[gnu::flatten]] void Core::step(const Step& step) {
  if (recording_) recording_->step(step);
  const Instruction& instruction = step.instruction;
  Window& window = pipeline_.window();
  const Sequence sequence = paths_.next();
  paths_.substitution().undo(machine_);
  repeating_ = sequence < window.tail();
  if (repeating_ && !is_same(*window[sequence].instruction, instruction)) return await_squash();
  if (!repeating_ && !fetch(step)) return;
  paths_.advance();

  InFlight& in_flight = window[sequence];
  in_flight.number = pipeline_.next_number();
  in_flight.faults = step.faults;
  in_flight.has_source = false;
  in_flight.may_bypass = in_flight.bypassed;
  if (!instruction.memory.empty()) {
    pipeline_.load_store_unit().describe(in_flight, sequence, step, machine_.memory());
  }
  if (injects_ || sequence >= next_interrupt_) take_exceptions(step, in_flight, sequence);
  if (in_flight.trap) in_flight.may_bypass = false;  // A squash for that would lose the trap.
  if (in_flight.may_bypass) choose_value(step, in_flight, sequence);
  in_flight.speculation = paths_.speculation();
  in_flight.depth = machine_.depth();
  if (instruction.is_variable_time())
    window.details_of(sequence).operands = operands_of(step, machine_);
  if (instruction.effect == Effect::kTimestamp &&
      !run_until([&] { return in_flight.dispatched != kNever; })) {
    return;
  }
  if (follower_) follower_->step(step, in_flight.number, in_flight.speculation);
}

bool Core::fetch(const Step& step) {
  const Instruction* instruction = &step.instruction;
  const bool is_final = instruction->effect != Effect::kNone && !machine_.depth() &&
                        (instruction->is_mark() || instruction->effect == Effect::kSyscall);
  // What the Machine cannot take back waits until no older load may yet bypass a store.
  if (!run_until([&] {
        return (!is_final || paths_.forks().empty()) && pipeline_.can_fetch(*instruction);
      })) {
    return false;
  }
  Window& window = pipeline_.window();
  const Sequence sequence = window.tail();
  if (machine_.has_writable_code() || instruction->effect == Effect::kSyscall) [[unlikely]] {
    if (!copies_) copies_.emplace(window.capacity());
    instruction = &((*copies_)[sequence] = *instruction);
  }
  InFlight& in_flight = pipeline_.fetch(*instruction);
  if (!defence_) return true;
  if (is_final && instruction->is_mark()) {
    defence_->mark(machine_.marked(), instruction->effect == Effect::kMarkSecret);
  }
  const Fetched fetched{step, sequence, window.head(), pipeline_.blocks_unit(*instruction)};
  in_flight.guard = std::min(sequence, defence_->guard(fetched));
  return true;
}

// Interrupts and faults are taken at commit. What has been fetched by then runs, and is squashed.
[[gnu::noinline]] void Core::take_exceptions(const Step& step, InFlight& in_flight,
                                             Sequence sequence) {
  Injector& injector = paths_.injector();
  before_step_ = injector;
  if (!machine_.depth() && sequence >= next_interrupt_) {
    next_interrupt_ += interrupt_every_;
    in_flight.trap = kInterruptLatency;
    paths_.fork(Path::kTrap, sequence, {}, injector);
  } else if (const Access* victim = machine_.depth() ? nullptr : injector.victim_of(step)) {
    in_flight.trap = kFaultLatency;
    in_flight.injected = 1 + (victim - step.accesses.begin());
    paths_.fork(Path::kTrap, sequence, {Source::kLvi, step.instruction.pc()}, injector);
  }
  if (!in_flight.injected || in_flight.injected > step.accesses.size() || step.faults) return;
  const Access& victim = step.accesses[in_flight.injected - 1];
  paths_.substitution().make(machine_, victim, injector.value_for(victim));
  in_flight.has_source = false;
}

// For a load that may bypass a store. Whether it does is known only once it has issued.
[[gnu::noinline]] void Core::choose_value(const Step& step, InFlight& in_flight,
                                          Sequence sequence) {
  const Injector& injector = injects_ ? before_step_ : paths_.injector();
  if (in_flight.read_at == kNever) {
    return paths_.fork(Path::kBookmark, sequence, paths_.speculation(), injector);
  }
  paths_.fork(Path::kBypass, sequence, {Source::kStl, step.instruction.pc()}, injector);
  for (const Access& access : step.accesses) {
    Store::Value stale;
    const Store* bypassed = access.reads ? pipeline_.load_store_unit().stores().stale_value(
                                               in_flight.store, access.range(), in_flight.read_at,
                                               machine_.memory(), stale)
                                         : nullptr;
    if (!bypassed) continue;
    paths_.substitution().make(machine_, access, stale);
    if (follower_) follower_->bypassed(access.range(), bypassed->pc);
  }
}

void Core::branched(const Instruction& instruction, Address target) {
  if (recording_) recording_->branched(target);
  paths_.substitution().undo(machine_);
  FetchUnit& fetch = pipeline_.fetch_unit();
  const Sequence sequence = paths_.next() - 1;
  const InFlight& in_flight = pipeline_.window()[sequence];
  if (!repeating_) fetch.steer(target, pipeline_.now());
  BranchInFlight& branch = fetch.branch_of(in_flight);
  branch.target = target;
  const bool is_youngest = paths_.next() == pipeline_.window().tail();
  if (branch.steering.by == Steering::By::kExecution && is_youngest) branch.next = target;
  if (branch.next == target) return;
  const Source source = branch.steering.by == Steering::By::kTrace
                            ? Source::kBtu
                            : source_of(instruction.branch.kind);
  paths_.fork(Path::kBranch, sequence, {source, instruction.pc()}, paths_.injector());
  machine_.jump(branch.next);
  if (recording_) recording_->jump(branch.next);
}

// Fetch finds out that it is a dead end by trying.
void Core::dead_end(Address pc) {
  if (recording_) recording_->dead_end(pc);
  const Instruction* instruction = machine_.instruction_at(pc);
  const auto has_tried = [&] {
    return instruction ? pipeline_.can_fetch(*instruction) : pipeline_.tries_to_fetch(pc);
  };
  if (paths_.next() < pipeline_.window().tail() || run_until(has_tried)) await_squash();
}

void Core::ending() {
  if (recording_) recording_->ending();
  run_until([&] { return pipeline_.window().empty(); });
}

uint64_t Core::timestamp() { return pipeline_.window()[paths_.next() - 1].dispatched; }

Cycle Core::access_traces(Address address, Cycle now) {
  return pipeline_.hierarchy().access_l2(line_of(address), now);
}

void Core::note(Activity activity, Address branch, Cycle now) {
  recorder_.record(event_of(activity), branch, now);
}

}  // namespace seqct
