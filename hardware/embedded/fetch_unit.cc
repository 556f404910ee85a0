#include "hardware/embedded/fetch_unit.h"

namespace seqct {
namespace {

using By = Steering::By;
using Asking = MemoryRequest::Kind;

// For fetch to learn that a branch which it waits for is taken.
constexpr Cycle kRedirectLatency = 2;
// For it to learn that a prediction was right.
constexpr Cycle kGateLatency = 2;
constexpr Branch kBeforeEntry;

}  // namespace

FetchUnit::FetchUnit(const CoreConfig& config, Frontend& frontend, Window& window,
                     MemoryPort& memory, Recorder& recorder)
    : config_(config),
      frontend_(frontend),
      window_(window),
      memory_(memory),
      recorder_(recorder),
      predictor_(config),
      branches_(window.capacity()) {}

void FetchUnit::reset(const Program& program, const Experiment& experiment) {
  predictor_.reset(experiment.start);
  coverage_ = experiment.coverage;
  branches_.clear();
  history_ = {};
  lookups_ = 0;
  restart(0);
  // The run begins just after a call to the entry function.
  if (frontend_.pushes_return({.kind = BranchKind::kCall}, program.registers.pc)) {
    history_.returns.push(program.exit);
  }
}

void FetchUnit::restart(Cycle cycle) {
  const bool started = window_.tail() != Window::kFirst;
  previous_ = started ? &window_.back().instruction->branch : &kBeforeEntry;
  line_ = started ? line_of(previous_->fall_through - 1) : 0;
  streaming_ = reached_gate_ = translated_ = has_first_line_ = false;
  redirect(cycle);
}

bool FetchUnit::passes_gate(Address pc, Speculation speculation, Cycle now) {
  Cycle opens = 0;
  for (uint64_t number = branches_.head(); number < branches_.tail(); ++number) {
    const Cycle settles = window_[branches_[number].sequence].settles;
    if (settles && branches_[number].steering.by == By::kPredictor) {
      opens = std::max(opens, settles + kGateLatency);
    }
  }
  if (opens <= now) return true;
  const BranchKind via = previous_->way_to(pc);
  if (coverage_ && !std::exchange(reached_gate_, true)) {
    coverage_->reached_gate(via, speculation.source);
  }
  if (!frontend_.gates(via)) return true;
  if (opens < kNever) redirect(opens);
  return false;
}

bool FetchUnit::has_lines(const Instruction& instruction, Cycle now) {
  const Address first = line_of(instruction.pc()), last = line_of(instruction.next() - 1);
  has_first_line_ |= line_ == first;
  const Address line = has_first_line_ ? last : first;
  if (line == line_) return true;
  if (slots_) return redirect(now + 1), false;
  MemoryRequest request{Asking::kCodeTranslation, line, now, instruction.pc(), window_.tail()};
  request.second_line = line != first;
  if (!translated_) {
    const Answer answer = memory_.request(request);
    translated_ = answer.done();
    if (answer.cycle > now) return redirect(answer.cycle), false;
  }
  request.kind = Asking::kFetch;
  const Answer answer = memory_.request(request);
  if (answer.done()) line_ = line, translated_ = false;
  // As on gem5, the request left in the cycle that finished the line before, if there was one.
  redirect(std::max(answer.cycle - (answer.done() && streaming_), now + 1));
  return false;
}

bool FetchUnit::tries(Address pc, Cycle now) {
  if (ready_ > now) return false;
  memory_.request({Asking::kCodeTranslation, line_of(pc), now, pc, window_.tail()});
  return true;
}

void FetchUnit::steer(Address target, Cycle now) {
  InFlight& in_flight = window_.back();
  const Sequence sequence = window_.tail() - 1;
  const Branch& branch = in_flight.instruction->branch;
  window_.attribute(in_flight);
  const BtuCounters before = frontend_.btu().counters();
  const Steering steering = frontend_.steer(branch, sequence, now);
  if (coverage_ && frontend_.is_crypto(branch.pc)) {
    coverage_->steered(branch, steering, before, frontend_.btu().counters(), in_flight.depth);
  }
  Address next = target;
  Cycle bubble = 0;
  switch (steering.by) {
    case By::kPredictor: {
      const Predictor::Prediction prediction = predictor_.predict(branch, history_);
      ++lookups_;
      recorder_.record(Event::Kind::kPredict, next = prediction.target, now);
      if (prediction.from_decoder) bubble = config_.fetch_to_decode;
      if (!branch.is_direct()) in_flight.settles = kNever;
      break;
    }
    case By::kTrace:
      next = steering.target;
      bubble = steering.ready - now;
      break;
    case By::kDecoder:
      next = branch.encoded_target;
      bubble = config_.fetch_to_decode;
      break;
    case By::kExecution:
      bubble = kNever - now - 1;
      break;
  }
  if (bubble || next != branch.fall_through) redirect(now + bubble + 1);
  follow(branches_.push() = {branch, steering, sequence, next, target, history_.directions,
                             history_.returns.mark()});
}

void FetchUnit::follow(const BranchInFlight& in_flight) {
  if (in_flight.steering.by != By::kPredictor) return;
  Predictor::advance(in_flight.branch, in_flight.next,
                     frontend_.pushes_return(in_flight.branch, in_flight.next), history_);
}

bool FetchUnit::resolve(InFlight& in_flight, Cycle done) {
  const auto& [branch, steering, sequence, next, target, directions, returns] =
      branch_of(in_flight);
  if (!branch.is_direct()) {
    window_.attribute(in_flight);
    recorder_.record(Event::Kind::kResolve, target, done);
  }
  if (next != target) return in_flight.settles = kNever, false;
  frontend_.resolve(branch, sequence, steering, target);
  if (in_flight.settles) in_flight.settles = done;
  if (steering.by == By::kExecution) {
    redirect(done + (target != branch.fall_through) * kRedirectLatency + 1);
  }
  return true;
}

void FetchUnit::commit(Cycle now) {
  const auto& [branch, steering, sequence, next, target, directions, returns] = branches_.front();
  window_.attribute(window_[sequence]);
  frontend_.commit(branch, sequence, steering, target, now);
  if (steering.by == By::kPredictor) predictor_.train(branch, directions, target);
  branches_.pop_front();
}

void FetchUnit::drop_from(Sequence first) {
  for (; !branches_.empty() && branches_.back().sequence >= first;
       branches_.drop_from(branches_.tail() - 1)) {
    history_.directions = branches_.back().directions;
    history_.returns.restore(branches_.back().returns);
  }
  frontend_.squash_after(first - 1);
}

void FetchUnit::correct() {
  BranchInFlight& in_flight = branches_.back();
  history_.directions = in_flight.directions;
  history_.returns.restore(in_flight.returns);
  in_flight.next = in_flight.target;
  frontend_.resolve(in_flight.branch, in_flight.sequence, in_flight.steering, in_flight.target);
  follow(in_flight);
}

}  // namespace seqct
