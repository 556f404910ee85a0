#include "hardware/embedded/pipeline.h"

#include <bit>

namespace seqct {
namespace {

using Kind = MicroOp::Kind;
using Path = Paths::Kind;

// From the end of the operation that causes a squash until that reaches the issue queue.
constexpr Cycle kSquashShadow = 1;
// How far fetch runs ahead of a blocked dispatch.
constexpr Cycle kFetchQueueCycles = 4;
// Microcode takes this much longer over a subnormal number (Andrysco et al., IEEE S&P 2015).
constexpr Cycle kSubnormalAssist = 150;
// Floating-point division and square root keep their unit for this many times its latency.
constexpr Cycle kFloatDivisionRounds = 4;
constexpr int kQuotientBitsPerCycle = 4;
// The physical registers of each kind that hold committed state.
constexpr uint32_t kCommittedRegisters = 48;
constexpr RegisterSet kVectors = ~kGeneralRegisters & ~kFlagsAndState;

bool writes_cache(const Instruction& instruction) {
  return instruction.stores || instruction.effect == Effect::kFlush;
}

// An access to memory is a micro-operation of its own, unless it is all that happens.
bool only_moves(const Instruction& instruction) {
  return instruction.unit == Unit::kMove && !instruction.memory.empty();
}

bool waits_for_stores(Effect effect) {
  return effect == Effect::kMemoryFence || effect == Effect::kCpuid || effect == Effect::kSyscall;
}

// `rdtscp` waits for older instructions, and `rdtsc` does not.
bool is_fence(const Instruction& instruction) {
  return waits_for_stores(instruction.effect) || instruction.effect == Effect::kLoadFence ||
         (instruction.effect == Effect::kTimestamp && (instruction.writes & set_of(kRcx)));
}

}  // namespace

Pipeline::Pipeline(const CoreConfig& config, Frontend& frontend, const Machine& machine,
                   Paths& paths, Recorder& recorder)
    : config_(config),
      frontend_(frontend),
      machine_(machine),
      paths_(paths),
      recorder_(recorder),
      front_end_slots_(config.width * (config.fetch_to_dispatch + kFetchQueueCycles)),
      // With the instruction that committed last, which fetch looks at.
      window_(config.rob_entries + front_end_slots_ + 1, recorder),
      dataflow_(config.rob_entries),
      memory_(config, window_, recorder),
      fetch_(config, frontend, window_, memory_, recorder),
      load_store_(config, frontend, window_, dataflow_, memory_),
      integer_(config.integer),
      multiplier_(config.multiplier),
      divider_(config.divider),
      vector_(config.vector),
      floating_(config.floating),
      load_ports_({config.load_ports, 1}),
      store_ports_({config.store_ports, 1}) {}

void Pipeline::reset(const Experiment& experiment, Defence* defence) {
  experiment_ = &experiment;
  defence_ = defence;
  window_.clear();
  dataflow_.clear();
  memory_.reset(experiment.start, machine_.program().slots, defence);
  fetch_.reset(machine_.program(), experiment);
  load_store_.reset(config_.ssbd ? StoreRule::kWait : experiment.design->stores);
  for (Units* units :
       {&integer_, &multiplier_, &divider_, &vector_, &floating_, &load_ports_, &store_ports_}) {
    units->clear();
  }
  now_ = 0;
  commit_wakes_ = dispatch_wakes_ = squash_wakes_ = kNever;
  dispatched_ = Window::kFirst;
  waiting_slots_ = helpers_ = product_ = repeated_ = numbered_ = 0;
  held_ = {};
  squash_was_slow_ = false;
  squashes_.clear();
  unsafe_.clear();
  counters_ = {};
  passages_.clear();
}

Counters Pipeline::counters() const {
  Counters counters = counters_;
  counters.predictor_lookups = fetch_.predictor_lookups();
  counters.branches = frontend_.counters();
  counters.btu = frontend_.btu().counters();
  return counters;
}

[[gnu::flatten]] void Pipeline::cycle() {
  const Cycle next = next_cycle();
  if (next >= kNever) throw std::logic_error("the embedded core is stuck");
  helpers_ -= std::min<uint64_t>(helpers_, (next - now_) * config_.integer.count);
  now_ = next;

  if (now_ >= squash_wakes_) squash();
  if (defence_) release_safe();
  if (now_ >= commit_wakes_) commit();
  issue();
  dispatch();
}

Cycle Pipeline::next_cycle() const {
  const Cycle soonest = now_ + 1;
  Cycle next = std::min({fetch_.wakes_after(now_), commit_wakes_, dispatch_wakes_, squash_wakes_});
  if (next <= soonest) return soonest;
  if (defence_ && memory_.safe() < window_.tail()) {
    next = std::min(next, std::max(soonest, window_[memory_.safe()].settled_at()));
  }
  return std::min(next, dataflow_.next_issue(now_));
}

// Fetch.

InFlight& Pipeline::fetch(const Instruction& instruction) {
  const Sequence sequence = window_.tail();
  InFlight& in_flight = window_.push();
  in_flight.instruction = &instruction;
  in_flight.slots =
      instruction.helpers + instruction.loads + instruction.stores + !only_moves(instruction);
  in_flight.injected = in_flight.pages_done = in_flight.lines_done = in_flight.trap = 0;
  in_flight.counted = in_flight.bypassed = false;
  in_flight.held_at_issue = Resource::kNone;
  in_flight.held_at_dispatch =
      std::exchange(squash_was_slow_, false) ? Resource::kSquash : Resource::kNone;
  in_flight.fetched = now_;
  in_flight.dispatched = in_flight.issued = in_flight.read_at = kNever;
  in_flight.overtaken = in_flight.loaded = in_flight.settles = in_flight.store_settles =
      in_flight.guard = 0;
  in_flight.branch = fetch_.branch_count();
  in_flight.store = load_store_.stores().tail();
  if (!instruction.memory.empty()) load_store_.enter(in_flight, sequence);
  fetch_.take(in_flight);
  waiting_slots_ += in_flight.slots;
  if (dispatched_ == sequence) dispatch_wakes_ = now_ + config_.fetch_to_dispatch;
  return in_flight;
}

// Dispatch.

void Pipeline::dispatch() {
  dispatch_wakes_ = kNever;
  for (uint32_t slots = 0; dispatched_ < window_.tail(); ++dispatched_) {
    InFlight& in_flight = window_[dispatched_];
    const Cycle arrives = in_flight.fetched + config_.fetch_to_dispatch;
    if (arrives > now_ || slots >= config_.width) {
      dispatch_wakes_ = arrives;
      return;
    }
    if (const Cycle room = room_at(in_flight); room > now_) {
      dispatch_wakes_ = room;
      return;
    }
    slots += in_flight.slots;
    waiting_slots_ -= in_flight.slots;
    helpers_ += in_flight.instruction->helpers;
    hold(*in_flight.instruction, 1);
    in_flight.dispatched = now_;
    rename(in_flight, dispatched_);
    if (dispatched_ == window_.head()) commit_wakes_ = now_ + 1;
  }
}

// kNever if only commit or issue can make room. Dispatch runs after them, in the same cycle.
Cycle Pipeline::room_at(InFlight& in_flight) {
  const Instruction& instruction = *in_flight.instruction;
  const auto lacks = [&](Resource resource, Cycle until = kNever) {
    in_flight.held_at_dispatch = resource;
    return until;
  };
  const size_t older = dispatched_ - window_.head();
  if (older >= config_.rob_entries || !dataflow_.has_room()) return lacks(Resource::kRob);
  if (dataflow_.queued() + helpers_ >= config_.issue_queue_entries) {
    return lacks(Resource::kIssueQueue, helpers_ ? now_ + 1 : kNever);
  }
  if (held_.integer_registers + kCommittedRegisters >= config_.integer_registers ||
      held_.vector_registers + kCommittedRegisters >= config_.vector_registers) {
    return lacks(Resource::kRegisters);
  }
  if (instruction.loads && held_.loads >= config_.load_queue_entries) {
    return lacks(Resource::kLoadQueue);
  }
  if (instruction.stores) {
    if (const Cycle room = load_store_.store_room_at(in_flight, now_)) {
      return lacks(Resource::kStoreQueue, room);
    }
  }
  if (instruction.effect == Effect::kNone || !is_fence(instruction)) return 0;
  return older ? kNever : waits_for_stores(instruction.effect) ? load_store_.drained_at() : 0;
}

void Pipeline::hold(const Instruction& instruction, int count) {
  held_.loads += count * instruction.loads;
  held_.integer_registers += count * ((instruction.writes & kGeneralRegisters) != 0);
  held_.vector_registers += count * 2 * ((instruction.writes & kVectors) != 0);
}

// Cracks the instruction into micro-operations, and ties each to those that it waits for.
void Pipeline::rename(InFlight& in_flight, Sequence sequence) {
  const Instruction& instruction = *in_flight.instruction;
  const Cycle earliest = now_ + 1;
  // The attacker delays a branch's resolution, or a store's address, and nothing else that it does.
  // A plain load is delayed by half as much, so that it sees every store but the late ones.
  const Cycle late = earliest + experiment_->start.is_late(instruction.pc()) * StartState::kDelay;
  const bool branches = instruction.is_branch() && !instruction.repeats;
  const bool is_plain_load = !instruction.is_branch() && !instruction.stores;
  in_flight.first_op = dataflow_.tail();
  in_flight.first_edge = dataflow_.edge_tail();

  MicroOpId result = 0;
  if (instruction.loads || instruction.effect == Effect::kPrefetch) {
    dataflow_.begin(Kind::kLoad, sequence, is_plain_load ? (earliest + late) / 2 : earliest);
    dataflow_.after_registers(instruction.address_reads);
    if (instruction.loads) load_store_.order_load(in_flight);
    if (config_.false_dependencies && instruction.repeats && instruction.memory[0].size < 4) {
      dataflow_.after(repeated_);
    }
    result = dataflow_.end(now_);
    if (instruction.loads) result = load_store_.hold(in_flight, sequence, result, now_);
    if (instruction.repeats) repeated_ = result;
  }

  RegisterSet operands = instruction.reads | (instruction.merges & ~kFlagsAndState);
  if (instruction.repeats) operands |= instruction.address_reads;
  if (config_.false_dependencies) operands |= instruction.needless_reads;
  if (config_.waits_for_carry) operands |= instruction.needless_reads & set_of(kCarryFlag);
  const bool computes = !only_moves(instruction) || instruction.is_branch();
  if (computes || (instruction.writes && (operands || !result))) {
    dataflow_.begin(computes ? Kind::kCompute : Kind::kJoin, sequence,
                    instruction.is_branch() ? late : earliest);
    dataflow_.after_registers(std::exchange(operands, 0));
    dataflow_.after(result);
    const bool chained = config_.false_dependencies && instruction.unit == Unit::kMultiplier;
    if (chained) dataflow_.after(product_, -1);
    result = dataflow_.end(now_);
    if (chained) product_ = result;
  }

  if (writes_cache(instruction)) {
    dataflow_.begin(Kind::kStoreAddress, sequence, branches ? earliest : late);
    dataflow_.after_registers(instruction.address_reads);
    const MicroOpId address = dataflow_.end(now_);
    // As on gem5, loads can bypass a store until it has its data as well as its address.
    dataflow_.begin(Kind::kStoreData, sequence, earliest);
    dataflow_.after(address);
    if (!instruction.branch.is_call()) dataflow_.after_registers(operands), dataflow_.after(result);
    if (instruction.stores) load_store_.order_store(in_flight);
    const MicroOpId data = dataflow_.end(now_);
    if (instruction.stores) load_store_.dispatch_store(in_flight, address, data, now_);
  }

  if (instruction.steps) {
    dataflow_.begin(Kind::kJoin, sequence, earliest + 1);
    dataflow_.after_registers(instruction.steps, 1);
    dataflow_.define(instruction.steps, dataflow_.end(now_));
  }
  // Flags that may keep their old values wait for those, and the result does not.
  const RegisterSet merged = instruction.writes & instruction.merges & kFlagsAndState;
  if (merged) {
    dataflow_.begin(Kind::kJoin, sequence, earliest);
    dataflow_.after_registers(merged);
    dataflow_.after(result);
    dataflow_.define(merged, dataflow_.end(now_));
  }
  if (instruction.writes) dataflow_.define(instruction.writes & ~merged, result);
  in_flight.end_op = dataflow_.tail();
  in_flight.end_edge = dataflow_.edge_tail();
}

// Issue.

void Pipeline::issue() {
  dataflow_.for_each_ready(now_, [&](MicroOpId id, MicroOp& op) {
    InFlight& in_flight = window_[op.sequence];
    if (in_flight.guard > memory_.safe()) {
      note_held(Coverage::Hold::kDesign, in_flight);
      return unsafe_.push_back(id);
    }
    switch (op.kind) {
      case Kind::kLoad:
        return load(id, op, in_flight);
      case Kind::kStoreAddress:
        return locate_store(id, op, in_flight);
      case Kind::kStoreData:
        return execute_store(op, in_flight);
      default:
        return compute(id, op, in_flight);
    }
  });
  if (commit_wakes_ == kNever && window_.head() < dispatched_) {
    commit_wakes_ = window_.front().trap ? kNever : dataflow_.next_retirement();
  }
}

// If no unit is free, the operation tries again when one is, and older ones then come first.
bool Pipeline::takes(Units& units, Cycle busy, MicroOpId id, InFlight& in_flight) {
  if (units.free_at() > now_) {
    in_flight.held_at_issue = &units == &divider_ ? Resource::kDivider : Resource::kPort;
    if (units.free_at() > now_ + 1) note_held(Coverage::Hold::kUnit, in_flight);
    dataflow_.put_off(id, units.free_at(), now_);
    return false;
  }
  units.take(now_ + busy);
  in_flight.issued = std::min(in_flight.issued, now_);
  if (in_flight.depth && experiment_->coverage && !in_flight.counted) {
    note_issue(in_flight, dataflow_[id].sequence);
  }
  return true;
}

[[gnu::noinline]] void Pipeline::note_issue(InFlight& in_flight, Sequence sequence) {
  in_flight.counted = true;
  const Instruction& instruction = *in_flight.instruction;
  const auto& accesses = window_.details_of(sequence).accesses;
  experiment_->coverage->transient(
      in_flight.speculation.source, instruction, frontend_.is_crypto(in_flight.speculation.origin),
      frontend_.is_crypto(instruction.pc()), in_flight.depth,
      {accesses.begin(), instruction.memory.empty() ? 0 : accesses.size()});
}

void Pipeline::note_held(Coverage::Hold hold, const InFlight& in_flight) {
  if (Coverage* coverage = experiment_->coverage) {
    coverage->held(hold, *in_flight.instruction, in_flight.depth);
  }
}

bool Pipeline::is_answered(Answer answer, MicroOpId id, InFlight& in_flight) {
  if (answer.kind == Answer::Kind::kNoMshr) {
    in_flight.held_at_issue = Resource::kMshr;
    note_held(Coverage::Hold::kMshr, in_flight);
    dataflow_.put_off(id, answer.cycle, now_);
  } else if (answer.kind == Answer::Kind::kWhenSafe) {
    in_flight.guard = dataflow_[id].sequence;
    note_held(Coverage::Hold::kDesign, in_flight);
    unsafe_.push_back(id);
  }
  return answer.done();
}

Units& Pipeline::units_for(const Instruction& instruction) {
  switch (instruction.unit) {
    case Unit::kMultiplier:
      return multiplier_;
    case Unit::kDivider:
      return divider_;
    case Unit::kVector:
      return vector_;
    case Unit::kFloat:
      return floating_;
    default:
      return integer_;
  }
}

bool Pipeline::blocks_unit(const Instruction& instruction) {
  const UnitConfig& unit = units_for(instruction).config();
  return instruction.float_divides || instruction.unit == Unit::kDivider ||
         (!unit.pipelined && unit.latency > 1);
}

void Pipeline::compute(MicroOpId id, MicroOp& op, InFlight& in_flight) {
  const Instruction& instruction = *in_flight.instruction;
  if (in_flight.faults) return dataflow_.abandon(op);
  Units& units = units_for(instruction);
  Cycle latency = units.config().latency;
  Cycle busy = units.config().pipelined ? 1 : latency;
  const Operands* operands = nullptr;
  if (instruction.is_variable_time()) {
    operands = &window_.details_of(op.sequence).operands;
    if (instruction.float_divides) latency *= kFloatDivisionRounds;
    latency +=
        operands->quotient_bits / kQuotientBitsPerCycle + operands->subnormal * kSubnormalAssist;
    if (blocks_unit(instruction)) busy = latency;
  }
  if (!takes(units, busy, id, in_flight)) return;
  // It has taken a unit that the helpers were counted on to use.
  helpers_ += helpers_ && &units == &integer_;
  const Cycle done = now_ + latency + (&units == &multiplier_);
  if (operands) {
    window_.attribute(in_flight);
    recorder_.record(Event::Kind::kDivide, operands->digest, done);
  }
  dataflow_.finish(op, done, now_);
  if (instruction.is_branch() && !fetch_.resolve(in_flight, done)) {
    schedule({done + kSquashShadow, Path::kBranch, op.sequence});
  }
}

[[gnu::noinline]] void Pipeline::load(MicroOpId id, MicroOp& op, InFlight& in_flight) {
  const Sequence sequence = op.sequence;
  const bool prefetches = !in_flight.instruction->loads;
  if (!takes(load_ports_, 1, id, in_flight)) return;
  const Answer translated = load_store_.translate(in_flight, sequence, false, now_);
  if (!is_answered(translated, id, in_flight)) return;
  if (translated.cycle > now_) return dataflow_.put_off(id, translated.cycle, now_);
  if (in_flight.faults) return dataflow_.abandon(op);
  if (prefetches &&
      !machine_.memory().allows(window_.details_of(sequence).accesses[0].range(), false)) {
    return dataflow_.finish(op, now_ + 1, now_);
  }
  const bool ahead = load_store_.runs_ahead(in_flight, sequence);
  // One that a trap will squash goes on. Waiting would show an address that the store has not used.
  if (ahead && !in_flight.may_bypass && !in_flight.trap && !load_store_.holds_dependants()) {
    return dataflow_.put_off(id, now_ + 1, now_);
  }
  const Answer answer = prefetches ? load_store_.prefetch(in_flight, sequence, now_)
                                   : load_store_.load(in_flight, sequence, now_);
  if (!is_answered(answer, id, in_flight)) return;
  in_flight.read_at = now_;
  dataflow_.finish(op, answer.cycle, now_);
  if (!in_flight.may_bypass) return;
  in_flight.bypassed = ahead;
  ahead ? void(paths_.return_to(Path::kBookmark, sequence)) : paths_.release(sequence);
}

// A store fills the TLB even on a wrong path.
[[gnu::noinline]] void Pipeline::locate_store(MicroOpId id, MicroOp& op, InFlight& in_flight) {
  if (!takes(store_ports_, 1, id, in_flight)) return;
  const Answer translated = load_store_.translate(in_flight, op.sequence, true, now_);
  if (!is_answered(translated, id, in_flight)) return;
  if (in_flight.faults) return dataflow_.abandon(op);
  if (in_flight.instruction->stores) load_store_.locate_store(in_flight, op.sequence, now_);
  dataflow_.finish(op, translated.cycle, now_);
}

[[gnu::noinline]] void Pipeline::execute_store(MicroOp& op, InFlight& in_flight) {
  dataflow_.finish(op, now_ + 1, now_);
  if (!in_flight.instruction->stores) return;
  load_store_.stores()[in_flight.store].executed = now_;
  if (in_flight.store_settles) in_flight.store_settles = now_ + 1;
  for (const Paths::Fork& fork : paths_.forks()) {
    if (fork.kind != Path::kBypass || fork.sequence <= op.sequence ||
        !load_store_.was_bypassed(in_flight, fork.sequence)) {
      continue;
    }
    in_flight.store_settles = op.done + kSquashShadow;
    return schedule({in_flight.store_settles, Path::kBypass, fork.sequence, op.sequence});
  }
}

// What becomes safe.

[[gnu::noinline]] void Pipeline::release_safe() {
  Sequence safe = memory_.safe();
  while (safe < window_.tail() && window_[safe].settled_at() <= now_) ++safe;
  if (safe == memory_.safe()) return;
  memory_.make_safe(safe, now_);
  std::erase_if(unsafe_, [&](MicroOpId id) {
    if (window_[dataflow_[id].sequence].guard > safe) return false;
    dataflow_.put_off(id, now_, now_);
    return true;
  });
}

// Commit.

void Pipeline::commit() {
  commit_wakes_ = kNever;
  for (uint32_t slots = 0; window_.head() < dispatched_; window_.pop_front()) {
    InFlight& in_flight = window_.front();
    const Instruction& instruction = *in_flight.instruction;
    if (in_flight.trap) [[unlikely]] {
      return schedule({now_ + in_flight.trap, Path::kTrap, window_.head()});
    }
    if (slots >= config_.width) return void(commit_wakes_ = now_ + 1);
    if ((commit_wakes_ = dataflow_.retire(in_flight.end_op, in_flight.end_edge, now_))) return;
    if ((commit_wakes_ = in_flight.settled_at()) > now_) return;
    commit_wakes_ = kNever;
    slots += in_flight.slots;
    hold(instruction, -1);
    if (writes_cache(instruction)) load_store_.commit(in_flight, window_.head(), now_);
    if (in_flight.overtaken) load_store_.note_violation(instruction.pc(), in_flight.overtaken);
    if (instruction.is_branch()) fetch_.commit(now_);
    if (experiment_->logged.size()) log(in_flight, true);
    if (config_.false_dependencies) count_activity(in_flight, true);
    counters_.cycles = now_;
  }
}

[[gnu::noinline]] void Pipeline::log(const InFlight& in_flight, bool committed) {
  if (!experiment_->logged.contains(in_flight.fetched)) return;
  Cycle completed = in_flight.dispatched;
  for (MicroOpId id = in_flight.first_op; completed != kNever && id < in_flight.end_op; ++id) {
    completed = std::max(completed, dataflow_[id].done);
  }
  passages_.push_back({in_flight.instruction->pc(), in_flight.fetched, in_flight.dispatched,
                       in_flight.issued, completed <= now_ ? completed : kNever, now_, committed,
                       in_flight.speculation, in_flight.held_at_dispatch, in_flight.held_at_issue});
}

[[gnu::noinline]] void Pipeline::count_activity(const InFlight& in_flight, bool committed) {
  const Instruction& instruction = *in_flight.instruction;
  PipelineActivity& activity = counters_.activity;
  ++activity.fetched;
  if (in_flight.dispatched != kNever) activity.dispatched += in_flight.slots;
  if (committed) activity.committed += in_flight.slots;
  if (!committed && in_flight.issued == kNever) return;
  const bool is_vector = instruction.unit == Unit::kVector || instruction.unit == Unit::kFloat;
  const bool multiplies =
      instruction.unit == Unit::kMultiplier || instruction.unit == Unit::kDivider;
  if (!only_moves(instruction)) {
    ++(is_vector ? activity.vector : multiplies ? activity.multiplier : activity.integer);
  }
  activity.integer += instruction.helpers;
  activity.loads += instruction.loads, activity.stores += instruction.stores;
  activity.calls += instruction.branch.is_call();
  const RegisterSet reads = instruction.reads | instruction.address_reads;
  activity.integer_reads += std::popcount(reads & kGeneralRegisters);
  activity.integer_writes +=
      std::popcount((instruction.writes | instruction.steps) & kGeneralRegisters);
  activity.vector_reads += std::popcount(reads & kVectors);
  activity.vector_writes += std::popcount(instruction.writes & kVectors);
}

// Squash.

void Pipeline::schedule(const Squash& squash) {
  squashes_.push_back(squash);
  squash_wakes_ = std::min(squash_wakes_, squash.cycle);
}

[[gnu::noinline]] void Pipeline::squash() {
  const auto order = [](const Squash& each) {
    return std::tuple(each.cycle, each.sequence, each.kind == Path::kBranch);
  };
  for (squash_wakes_ = kNever; !squashes_.empty();) {
    const auto first = std::ranges::min_element(squashes_, {}, order);
    if (first->cycle > now_) return void(squash_wakes_ = first->cycle);
    const Squash due = *first;
    squashes_.erase(first);
    // Without its fork, it lies beyond an older load that has bypassed, and goes with that.
    if (paths_.return_to(due.kind, due.sequence)) carry_out(due);
  }
}

void Pipeline::carry_out(const Squash& squash) {
  InFlight& cause = window_[squash.sequence];
  const bool is_branch = squash.kind == Path::kBranch;
  const Cycle resume = drop_from(squash.sequence + is_branch);
  fetch_.restart(resume);
  squash_was_slow_ = resume > now_;
  ++counters_.squashes;
  const Address pc = cause.instruction->pc();
  const Address store = squash.store ? window_[squash.store].instruction->pc() : 0;
  const bool is_interrupt = squash.kind == Path::kTrap && !cause.injected;
  recorder_.attribute(is_interrupt ? 0 : pc, paths_.speculation());
  recorder_.number(0);
  recorder_.record(Event::Kind::kSquash, store ? store : is_interrupt ? 0 : pc, resume);
  const bool learns_on_wrong_paths =
      config_.wrong_paths_train && (!defence_ || defence_->learns_on_wrong_paths());
  if (is_branch) {
    ++counters_.mispredictions;
    fetch_.correct();
    cause.settles = squash.cycle - kSquashShadow;
  } else if (store && (learns_on_wrong_paths || !machine_.depth())) {
    load_store_.note_violation(pc, store);
  } else if (is_interrupt && experiment_->start.interrupts_flush_btu) {
    frontend_.btu().flush(now_);
  }
  commit_wakes_ = now_;
}

Cycle Pipeline::drop_from(Sequence first) {
  const Cycle resume = memory_.cancel_from(first, now_);
  std::erase_if(squashes_, [&](const Squash& each) { return each.sequence >= first; });
  if (first == window_.tail()) return resume;
  for (Sequence sequence = first; sequence < window_.tail(); ++sequence) {
    const InFlight& in_flight = window_[sequence];
    sequence < dispatched_ ? hold(*in_flight.instruction, -1)
                           : void(waiting_slots_ -= in_flight.slots);
    if (experiment_->logged.size()) log(in_flight, false);
    if (config_.false_dependencies) count_activity(in_flight, false);
  }
  const InFlight& oldest = window_[first];
  if (first < dispatched_) {
    dataflow_.drop_from(oldest.first_op, oldest.first_edge);
    std::erase_if(unsafe_, [&](MicroOpId id) { return id >= oldest.first_op; });
    if (product_ >= oldest.first_op) product_ = 0;
    if (repeated_ >= oldest.first_op) repeated_ = 0;
    dispatched_ = first;
  }
  helpers_ = 0;
  load_store_.drop_from(oldest);
  fetch_.drop_from(first);
  window_.drop_from(first);
  return resume;
}

}  // namespace seqct
