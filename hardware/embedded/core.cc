#include "hardware/embedded/core.h"

#include "machine/operands.h"

namespace seqct {
namespace {

using Kind = Event::Kind;
using By = Steering::By;

// The execution units' ports are numbered by Unit.
constexpr size_t kLoadPort = Ports::kKinds - 2, kStorePort = Ports::kKinds - 1;
// From a load's issue to its cache access, and from there to its dependants.
constexpr Cycle kLoadOverhead = 2;
// From a load's fault to the squash.
constexpr Cycle kFaultLatency = 400;
// For fetch to learn that a branch which it waits for is taken.
constexpr Cycle kRedirectLatency = 2;
// A squash takes this long to reach the issue queue, and wrong-path instructions issue meanwhile.
constexpr Cycle kSquashShadow = 3;
// How far fetch runs ahead of a blocked dispatch.
constexpr Cycle kFetchQueueCycles = 4;
// Microcode takes this much longer over a subnormal number (Andrysco et al., IEEE S&P 2015).
constexpr Cycle kSubnormalAssist = 150;

}  // namespace

Core::Core(Machine& machine, const CoreConfig& config, MakeFrontend make_frontend)
    : machine_(machine),
      config_(config),
      frontend_(make_frontend ? make_frontend(config.btu, *this)
                              : std::make_unique<Frontend>(std::make_unique<Btu>(
                                    config.btu, static_cast<BtuPort&>(*this)))),
      predictor_(config_),
      hierarchy_(config_, recorder_),
      rob_(config.rob_entries),
      load_queue_(config.load_queue_entries),
      issue_queue_(config.issue_queue_entries),
      store_queue_(config.store_queue_entries) {}

HardwareRun Core::run(const Input& input, const Experiment& experiment) {
  const Program& program = machine_.program();
  follower_ = experiment.follower;
  if (follower_) follower_->start();
  recorder_.start(*experiment.observer, experiment.kept, follower_);
  frontend_->reset(*experiment.design, program.crypto, *traces_);
  predictor_.reset(experiment.start);
  hierarchy_.reset(experiment.start, program.slots);
  issue_queue_.clear();
  store_queue_.clear();
  ports_.clear();
  store_sets_.clear();
  wrong_paths_.clear();
  rules_ = experiment.design->issue_rules ? experiment.design->issue_rules() : nullptr;
  if (rules_) rules_->reset(program);
  start_ = experiment.start;
  next_interrupt_ = start_.interrupt_every ? start_.interrupt_every : ~uint64_t{0};
  injector_.start(input.injection);
  has_exceptions_ = start_.interrupt_every || input.injection.faulting.size();
  substitution_.forget();
  coverage_ = experiment.coverage;
  divider_free_ = 0;
  horizon_ = kNever;
  counters_ = {};
  sequence_ = 0;
  pipeline_ = {};
  // The run begins just after a call to the entry function.
  if (frontend_->pushes_return({.kind = BranchKind::kCall}, program.registers.pc)) {
    pipeline_.history.returns.push(program.exit);
  }

  const Outcome outcome = machine_.run(input, *this);
  counters_.cycles = pipeline_.commit;
  counters_.branches = frontend_->counters();
  counters_.btu = frontend_->btu().counters();
  HardwareRun run{outcome, recorder_.finish(counters_.cycles), counters_};
  for (Range range : experiment.outputs) run.outputs.push_back(machine_.memory().read(range));
  return run;
}

void Core::speculate(Speculation cause) {
  if (pipeline_.speculation.source == Source::kSequential) pipeline_.speculation = cause;
}

// Interrupts and faults are taken at commit. What has been fetched by then runs, and is squashed.
void Core::take_exceptions(const Step& step) {
  const Cycle commit = std::max(pipeline_.commit, pipeline_.fetch + config_.fetch_to_dispatch);
  if (pipeline_.instructions >= next_interrupt_) {
    next_interrupt_ += start_.interrupt_every;
    enter_wrong_path({pipeline_, sequence_, commit + 1});
  } else if (const Access* victim = injector_.victim_of(step)) {
    enter_wrong_path(
        {pipeline_, sequence_, commit + kFaultLatency, {Source::kLvi, step.instruction.pc()}});
    substitution_.make(machine_, *victim, injector_.value_for(*victim));
    pipeline_.completed = horizon_;  // The load never completes, so a fence after it holds.
  }
}

[[gnu::flatten]] void Core::step(const Step& step) {
  const Instruction& instruction = step.instruction;
  substitution_.undo(machine_);
  if (has_exceptions_ && wrong_paths_.empty()) take_exceptions(step);
  attribute(instruction.pc());
  recorder_.number(sequence_ + 1);
  if (!fetch(instruction)) return squash();
  ++sequence_;

  const Cycle dispatched = dispatch(instruction);
  Cycle earliest = std::max(dispatched + 1, pipeline_.fence);
  if (rules_) {
    if (instruction.is_mark() && wrong_paths_.empty()) {
      rules_->mark(machine_.marked(), instruction.effect == Effect::kMarkSecret);
    }
    earliest = std::max(
        earliest, rules_->earliest_issue(step, pipeline_.predictions_resolved + kSquashShadow));
  }
  if (start_.is_late(instruction.pc())) earliest += StartState::kDelay;
  Cycle address = ready_at(instruction.address_reads, earliest);
  // On gem5 each byte that `rep movsb` loads is merged with the one before.
  if (config_.false_dependencies && instruction.repeats && instruction.loads &&
      instruction.memory[0].size < 4) {
    address = std::max(address, pipeline_.repeated);
  }
  Cycle operands = ready_at(instruction.reads | (instruction.merges & ~kFlagsAndState), earliest);
  if (config_.false_dependencies) operands = ready_at(instruction.needless_reads, operands);
  issued_ = 0;
  for (int i = 0; i < instruction.helpers && earliest < horizon_; ++i) {
    ports_.take(static_cast<size_t>(Unit::kInteger), config_.integer.count, earliest);
  }
  for (const Access& access : step.accesses) {
    if (access.reads) operands = std::max(operands, load(step, access, address));
  }
  if (instruction.repeats) operands = std::max(operands, address);
  result_ = step.faults
                ? kNever
                : compute(step, instruction.effect == Effect::kNone ? operands
                                                                    : std::max(operands, address));
  if (instruction.repeats) pipeline_.repeated = result_;
  const bool writes = instruction.stores || instruction.effect == Effect::kFlush;
  // As on gem5, a store is one operation: loads can bypass it until it has its data too.
  const Cycle data = instruction.branch.is_call() ? 0 : result_;
  const Cycle located =
      writes ? std::max(
                   locate_store(step, std::max(address, store_sets_.wait_of(instruction.pc()) + 1)),
                   data)
             : 0;
  if (issued_ > dispatched + 1) issue_queue_.put(std::min(issued_, horizon_));

  if (coverage_ && !wrong_paths_.empty() && issued_ < horizon_) {
    const Speculation cause = pipeline_.speculation;
    coverage_->transient(cause.source, instruction, frontend_->is_crypto(cause.origin),
                         frontend_->is_crypto(instruction.pc()), wrong_paths_.size());
  }

  const Cycle stepped = ready_at(instruction.steps, earliest) + 1;
  for_each_register(instruction.steps, [&](int reg) { pipeline_.ready[reg] = stepped; });
  for_each_register(instruction.writes, [&](int reg) {
    const bool merges = instruction.merges & set_of(reg);
    pipeline_.ready[reg] = merges ? std::max(pipeline_.ready[reg], result_) : result_;
  });
  commit(instruction, std::max(result_, located + 1));
  if (writes) store(step, located);
  if (follower_) follower_->step(step, sequence_, pipeline_.speculation);
}

// Fetch finds out that it is a dead end by trying.
void Core::dead_end(Address pc) {
  attribute(pc);
  recorder_.number(0);
  if (const Instruction* instruction = machine_.instruction_at(pc)) {
    fetch(*instruction);
  } else if (pipeline_.fetch < horizon_) {
    hierarchy_.translate_code(pc, pipeline_.fetch);
  }
  squash();
}

bool Core::fetch(const Instruction& instruction) {
  Pipeline& p = pipeline_;
  if (p.predictions_resolved && p.predictions_resolved + kSquashShadow > p.fetch &&
      p.fetch < horizon_ && frontend_->enters_crypto(p.previous.pc, instruction.pc())) {
    const BranchKind via = p.previous.way_to(instruction.pc());
    if (coverage_) coverage_->reached_gate(via, pipeline_.speculation.source);
    if (frontend_->gates(via)) redirect(p.predictions_resolved + kSquashShadow);
  }
  p.previous = instruction.branch;
  if (p.fetched >= config_.width) ++p.fetch, p.fetched -= config_.width;
  // As on gem5, fetch holds one line, and asks for the next when it is done with that.
  const auto hold = [&](Address line) {
    if (line == p.fetch_line || p.fetch >= horizon_) return;
    p.fetch = hierarchy_.fetch(p.fetch_line = line, p.fetch + (p.fetched != 0));
    p.fetched = 0;
  };
  hold(line_of(instruction.pc()));
  hold(line_of(instruction.next() - 1));
  // An access to memory is a micro-operation of its own, unless it is all that happens.
  p.fetched += instruction.helpers + instruction.loads + instruction.stores +
               (instruction.unit != Unit::kMove || instruction.memory.empty());
  return p.fetch < horizon_;
}

Cycle Core::dispatch(const Instruction& instruction) {
  Pipeline& p = pipeline_;
  Cycle cycle =
      std::max({p.dispatch, p.fetch + config_.fetch_to_dispatch, rob_.free_at(p.instructions)});
  if (instruction.loads) cycle = std::max(cycle, load_queue_.free_at(p.loads));
  if (instruction.stores) cycle = std::max(cycle, store_queue_.free_at(p.stores));
  p.dispatch = cycle < horizon_ ? std::max(cycle, issue_queue_.free_at()) : cycle;
  if (p.dispatch > p.fetch + config_.fetch_to_dispatch + kFetchQueueCycles) {
    p.fetch = p.dispatch - config_.fetch_to_dispatch - kFetchQueueCycles;
    p.fetched = 1;
  }
  return p.dispatch;
}

Cycle Core::ready_at(RegisterSet registers, Cycle earliest) const {
  for_each_register(registers,
                    [&](int reg) { earliest = std::max(earliest, pipeline_.ready[reg]); });
  return earliest;
}

// kNever for an operation that is squashed first.
Cycle Core::issue(size_t port, uint32_t count, Cycle ready) {
  if (ready < horizon_) ready = ports_.take(port, count, ready);
  issued_ = std::max(issued_, ready);
  return ready < horizon_ ? ready : kNever;
}

Cycle Core::load(const Step& step, const Access& access, Cycle ready) {
  const Cycle stores = frontend_->allows_store_bypass() ? store_sets_.wait_of(step.instruction.pc())
                                                        : pipeline_.stores_executed;
  ready = std::max(ready, stores + 1);
  Cycle cycle = issue(kLoadPort, config_.load_ports, ready);
  if (cycle == kNever) return kNever;
  cycle = hierarchy_.translate(access.range(), cycle);
  if (step.faults || cycle >= horizon_) return kNever;
  if (rules_ && !hierarchy_.holds(line_of(access.address))) {
    cycle = std::max(cycle, rules_->earliest_miss(pipeline_.predictions_resolved + kSquashShadow));
    if (cycle >= horizon_) return kNever;
  }
  // The cache is asked even when a store can answer, as §7.2 has it.
  const Cycle cached = hierarchy_.access(Kind::kLoad, access.range(), cycle);
  const StoreQueue::Match match =
      store_queue_.match(pipeline_.stores, access.range(), cycle, machine_.memory());
  if (match.bypasses && !frontend_->may_bypass(access.range(), match.bypassed)) {
    cycle = match.violation;
  } else if (match.bypasses) {
    if (const Cycle squash = match.violation + kSquashShadow - 1; squash < horizon_) {
      enter_wrong_path({pipeline_,
                        sequence_ - 1,
                        squash,
                        {Source::kStl, step.instruction.pc()},
                        {},
                        match.bypassed_pc});
    }
    speculate({Source::kStl, step.instruction.pc()});
    substitution_.make(machine_, access, match.stale);
    if (follower_) follower_->bypassed(access.range(), match.bypassed_pc);
  }
  const Cycle forwarded = std::max(cycle, match.forwarded) + config_.l1d.latency;
  return std::min(kNever,
                  (match.covered ? forwarded : std::max(forwarded, cached)) + kLoadOverhead);
}

Cycle Core::compute(const Step& step, Cycle ready) {
  const Instruction& instruction = step.instruction;
  switch (instruction.effect) {
    case Effect::kMemoryFence:
    case Effect::kCpuid:
    case Effect::kSyscall:
      ready = std::max(ready, pipeline_.stores_drained);
      [[fallthrough]];
    case Effect::kLoadFence:
      return pipeline_.fence =
                 std::min(kNever, std::max(ready, pipeline_.completed + kSquashShadow));
    case Effect::kTimestamp:  // `rdtscp` waits for older instructions, and `rdtsc` does not.
      if (instruction.writes & set_of(kRcx)) ready = std::max(ready, pipeline_.completed);
      break;
    case Effect::kPrefetch:
      if (const Cycle cycle = issue(kLoadPort, config_.load_ports, ready); cycle != kNever) {
        const Range range = step.accesses[0].range();
        const Cycle translated = hierarchy_.translate(range, cycle);
        if (machine_.memory().allows(range, false))
          hierarchy_.access(Kind::kLoad, range, translated);
      }
      break;
    default:
      break;
  }
  const auto on = [&](Unit port, const UnitConfig& unit) {
    return std::min(kNever, issue(static_cast<size_t>(port), unit.count, ready) + unit.latency);
  };
  switch (instruction.unit) {
    case Unit::kMultiplier:
      if (config_.false_dependencies) ready = std::max(ready, pipeline_.product);
      pipeline_.product = on(Unit::kMultiplier, config_.multiplier);
      return pipeline_.product + 1;
    case Unit::kDivider:
      return divide(step, ready);
    case Unit::kVector:
      return on(Unit::kVector, config_.vector);
    case Unit::kFloat: {
      Cycle done = on(Unit::kFloat, config_.floating);
      if (done == kNever || !instruction.is_variable_time()) return done;
      const Operands operands = operands_of(step, machine_);
      done += operands.subnormal * kSubnormalAssist;
      recorder_.record(Kind::kDivide, operands.digest, done);
      return done;
    }
    default:
      if (instruction.unit == Unit::kMove && !instruction.memory.empty()) return ready;
      return on(Unit::kInteger, config_.integer);
  }
}

// The divider is not pipelined, and stops early when the quotient is short.
Cycle Core::divide(const Step& step, Cycle ready) {
  const Cycle start = issue(static_cast<size_t>(Unit::kDivider), config_.divider.count,
                            std::max(ready, divider_free_));
  if (start == kNever) return kNever;
  const Operands operands = operands_of(step, machine_);
  divider_free_ = start + config_.divider.latency + operands.quotient_bits / 4;
  recorder_.record(Kind::kDivide, operands.digest, divider_free_);
  return divider_free_;
}

// Returns when the address is known. A store fills the TLB even on a wrong path.
Cycle Core::locate_store(const Step& step, Cycle ready) {
  const Cycle cycle = issue(kStorePort, config_.store_ports, ready);
  if (cycle == kNever) return kNever;
  Cycle known = cycle;
  for (const Access& access : step.accesses) {
    if (access.writes || !access.reads) known = hierarchy_.translate(access.range(), cycle);
  }
  return known;
}

void Core::commit(const Instruction& instruction, Cycle complete) {
  Pipeline& p = pipeline_;
  p.completed = std::min(kNever, std::max(p.completed, complete));
  if (!wrong_paths_.empty()) {
    p.commit = horizon_;  // It holds its entries until the squash.
  } else if (complete >= p.commit) {
    p.commit = complete + 1, p.committed = 1;
  } else if (++p.committed > config_.width) {
    ++p.commit, p.committed = 1;
  }
  rob_.put(p.instructions++, p.commit);
  if (instruction.loads) load_queue_.put(p.loads++, p.commit);
}

// Stores and flushes reach the cache after they commit.
void Core::store(const Step& step, Cycle executed) {
  Pipeline& p = pipeline_;
  const bool commits = wrong_paths_.empty();
  if (step.instruction.effect == Effect::kFlush) {
    const Address line = line_of(step.accesses[0].address);
    if (commits) p.stores_drained = std::max(p.stores_drained, hierarchy_.flush(line, p.commit));
    return;
  }
  StoreQueue::Store store{{}, step.instruction.pc(), executed, p.commit};
  for (const Access& access : step.accesses) {
    if (!access.writes || step.faults) continue;
    store.range = access.range();
    if (access.size <= store.overwritten.size()) {
      machine_.memory().read(access.address, std::span(store.overwritten).first(access.size));
    }
    if (!commits) continue;
    store.drained = p.stores_drained =
        std::max(p.stores_drained, hierarchy_.access(Kind::kStore, store.range, p.commit));
  }
  p.stores_executed = std::max(p.stores_executed, executed);
  store_sets_.note_store(store.pc, std::min(executed, horizon_));
  store_queue_.put(p.stores++, store);
}

void Core::branched(const Instruction& instruction, Address target) {
  Pipeline& p = pipeline_;
  const Branch& branch = instruction.branch;
  const BtuCounters before = frontend_->btu().counters();
  const BranchInFlight in_flight{branch, frontend_->steer(branch, sequence_, p.fetch), target};
  if (coverage_ && frontend_->is_crypto(branch.pc)) {
    coverage_->steered(branch, in_flight.steering, before, frontend_->btu().counters(),
                       !wrong_paths_.empty());
  }
  const Cycle resolved = branch.is_direct() ? p.fetch : result_;
  Address next = target;
  Cycle bubble = 0;
  switch (in_flight.steering.by) {
    case By::kPredictor: {
      const Predictor::Prediction prediction = predictor_.predict(branch, p.history);
      ++counters_.predictor_lookups;
      recorder_.record(Kind::kPredict, next = prediction.target, p.fetch);
      if (prediction.from_decoder) bubble = config_.fetch_to_decode;
      if (!branch.is_direct()) p.predictions_resolved = std::max(p.predictions_resolved, resolved);
      break;
    }
    case By::kTrace:
      next = in_flight.steering.target;
      bubble = in_flight.steering.ready - p.fetch;
      break;
    case By::kDecoder:
      next = branch.encoded_target;
      bubble = config_.fetch_to_decode;
      break;
    case By::kExecution:
      bubble = resolved - p.fetch + (target != branch.fall_through) * kRedirectLatency;
      break;
  }
  if (bubble || next != branch.fall_through) redirect(p.fetch + bubble + 1);

  // A direct call that faults on a wrong path is skipped, so even its target may be wrong here.
  const bool resolves =
      result_ + kSquashShadow < horizon_ || (branch.is_direct() && next == target);
  if (resolves && !branch.is_direct()) recorder_.record(Kind::kResolve, target, resolved);
  if (resolves && next == target) return resolve(in_flight, sequence_);
  const Source source = in_flight.steering.by == By::kTrace ? Source::kBtu : source_of(branch.kind);
  if (resolves) {
    enter_wrong_path({p, sequence_, resolved + kSquashShadow, {source, branch.pc}, in_flight});
  } else if (in_flight.steering.by == By::kExecution) {
    return squash();
  }
  follow(in_flight, next);
  if (next == target) return;
  speculate({source, branch.pc});
  machine_.jump(next);
}

void Core::redirect(Cycle cycle) {
  pipeline_.fetch = cycle;
  pipeline_.fetched = 0;
}

void Core::follow(const BranchInFlight& in_flight, Address next) {
  if (in_flight.steering.by != By::kPredictor) return;
  Predictor::advance(in_flight.branch, next, frontend_->pushes_return(in_flight.branch, next),
                     pipeline_.history);
}

void Core::resolve(const BranchInFlight& in_flight, Sequence sequence) {
  const auto& [branch, steering, target] = in_flight;
  frontend_->resolve(branch, sequence, steering, target);
  if (wrong_paths_.empty()) {
    frontend_->commit(branch, sequence, steering, target, pipeline_.commit);
    if (steering.by == By::kPredictor) predictor_.train(branch, pipeline_.history, target);
  }
  follow(in_flight, target);
}

void Core::enter_wrong_path(WrongPath path) {
  machine_.checkpoint();
  if (follower_) follower_->checkpoint();
  if (rules_) rules_->checkpoint();
  horizon_ = path.squash;
  wrong_paths_.push_back(path);
  speculate(path.cause);
  attribute(path.cause.origin);
}

void Core::squash() {
  const WrongPath path = wrong_paths_.back();
  wrong_paths_.pop_back();
  machine_.rollback();
  if (follower_) follower_->rollback();
  recorder_.number(0);
  if (rules_) rules_->rollback();
  substitution_.forget();
  pipeline_ = path.pipeline;
  horizon_ = wrong_paths_.empty() ? kNever : wrong_paths_.back().squash;
  frontend_->squash_after(path.last_kept);
  ++counters_.squashes;
  counters_.mispredictions += path.branch.has_value();
  attribute(path.cause.origin);
  recorder_.record(Kind::kSquash, path.store ? path.store : path.cause.origin, path.squash);
  redirect(path.squash);
  if (path.branch) {
    resolve(*path.branch, path.last_kept);
  } else if (path.cause.source == Source::kStl) {
    store_sets_.note_violation(path.cause.origin, path.store);
  } else if (path.cause.source == Source::kSequential && start_.interrupts_flush_btu) {
    frontend_->btu().flush(path.squash);
  }
}

Cycle Core::access_traces(Address address, Cycle now) {
  return hierarchy_.access_l2(line_of(address), now);
}

void Core::note(Activity activity, Address branch, Cycle now) {
  recorder_.record(event_of(activity), branch, now);
}

}  // namespace seqct
