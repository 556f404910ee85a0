#include "gem5-cassandra/plugin/watcher.h"

#include <sys/time.h>

#include "arch/x86/faults.hh"
#include "sim/sim_events.hh"
#include "sim/sim_exit.hh"
#include "sim/simulate.hh"

namespace seqct {
namespace {

using enum Event::Kind;

// A CPU that commits nothing for this long is stuck.
constexpr Cycle kPatience = 50'000;
// And gem5 itself has hung if those cycles take this many CPU seconds. SIGPROF then ends it.
constexpr itimerval kHangTimer{.it_value = {.tv_sec = 30}};

bool divides(const DynInstPtr& inst) {
  return is_microbranch(inst) && mnemonic_of(inst).find("div") != std::string::npos;
}

}  // namespace

Watcher::Watcher(Cpu& cpu, const Caches& caches, CassandraPredictor* predictor, Guest& guest,
                 const LoadRequest& load, const RunRequest& request)
    : cpu_(cpu), predictor_(predictor), guest_(guest), program_(load.program), request_(request) {
  recorder_.start(ObserverKind::named(request.observer), request.kept);
  if (predictor) predictor->start(Design::named(request.design), load, request.start, recorder_);
  guest.start(request, *caches[static_cast<int>(Level::kL1d)]);
  for (size_t level = 0; level < caches.size(); ++level)
    watch(*caches[level], static_cast<Level>(level));
  probes_.listen(cpu, "Fetch", [this](const DynInstPtr& inst) { fetched(inst); });
  probes_.listen(cpu, "Execute", [this](const DynInstPtr& inst) {
    flush_execution();
    if (inst->isMemRef() && !inst->isSquashed()) executing_ = inst, executing_at_ = cpu_.curCycle();
  });
  probes_.listen(cpu, "ToCommit", [this](const DynInstPtr& inst) { executed(inst); });
  probes_.listen(cpu, "Mispredict", [this](const DynInstPtr& inst) {
    ++run_.counters.squashes;
    record(kSquash, pc_of(inst), pc_of(inst), inst->seqNum);
  });
  probes_.listen(cpu, "Commit", [this](const DynInstPtr& inst) { committed(inst); });
}

// Whether an instruction is on a wrong path is known only afterwards, so until the run ends each
// event carries its instruction's number in place of the origin.
void Watcher::record(Event::Kind kind, Address address, Address pc, Sequence sequence) {
  if (finished_) return;
  recorder_.attribute(pc, {.origin = sequence});
  recorder_.record(kind, address, cpu_.curCycle());
}

void Watcher::watch(gem5::BaseCache& cache, Level level) {
  probes_.listen<gem5::CacheDataUpdateProbeArg>(
      cache, "Data Update", [this, level](const auto& change) {
        if (finished_ || change.oldData.empty() == change.newData.empty()) return;
        recorder_.record(change.oldData.empty() ? kFill : kEvict, change.addr, cpu_.curCycle(),
                         level);
      });
  if (level != Level::kL1d && level != Level::kL1i) return;
  const auto access = [this](const gem5::CacheAccessProbeArg& probe) {
    const gem5::Request& request = *probe.pkt->req;
    if (!request.hasVaddr()) return;
    const Address line = line_of(request.getVaddr()), pc = request.hasPC() ? request.getPC() : 0;
    flush_execution();
    if (request.isInstFetch()) {
      const Sequence next = last_fetched_ ? last_fetched_->seqNum + 1 : 0;
      record(kTranslateCode, page_of(line), pc, next);
      return record(kFetch, line, pc, next);
    }
    const Event::Kind kind = request.isCacheMaintenance() ? kFlush
                             : probe.pkt->isWrite()       ? kStore
                                                          : kLoad;
    record(kind, line, pc, request.hasInstSeqNum() ? request.getReqInstSeqNum() : 0);
  };
  probes_.listen<gem5::CacheAccessProbeArg>(cache, "Hit", access);
  probes_.listen<gem5::CacheAccessProbeArg>(cache, "Miss", access);
}

void Watcher::fetched(const DynInstPtr& inst) {
  if (last_fetched_ && last_fetched_->isControl() && !last_fetched_->isSquashed()) {
    record(kPredict, last_fetched_->readPredTarg().instAddr(), pc_of(last_fetched_),
           last_fetched_->seqNum);
  }
  last_fetched_ = inst;
}

// gem5 has no probe in its TLB, so the address is read from the instruction once it has executed.
void Watcher::flush_execution() {
  const DynInstPtr inst = std::exchange(executing_, nullptr);
  if (!inst || finished_) return;
  const auto* fault = dynamic_cast<const gem5::X86ISA::PageFault*>(inst->getFault().get());
  if (!fault && !inst->effAddrValid()) return;
  recorder_.attribute(pc_of(inst), {.origin = inst->seqNum});
  recorder_.record(kTranslateData, page_of(fault ? fault->addr : inst->effAddr), executing_at_);
}

void Watcher::executed(const DynInstPtr& inst) {
  flush_execution();
  if (!inst->isControl() || inst->isSquashed()) return;
  const PcState next = next_after(inst);
  record(divides(inst) ? kDivide : kResolve, next.instAddr() + next.microPC(), pc_of(inst),
         inst->seqNum);
}

void Watcher::committed(const DynInstPtr& inst) {
  if (finished_) return;
  const DynInstPtr previous = std::exchange(last_committed_, inst);
  const Sequence first = previous ? previous->seqNum + 1 : 1;
  if (request_.kept && inst->seqNum != first) {
    Speculation cause{Source::kStl, pc_of(inst)};
    if (previous && previous->isControl() && previous->mispredicted()) {
      const bool replayed = predictor_ && predictor_->replays_at(pc_of(previous));
      cause = {replayed ? Source::kBtu : source_of(branch_kind_of(previous)), pc_of(previous)};
    }
    wrong_paths_[inst->seqNum] = {first, cause};
  }
  if (pc_of(inst) == program_.exit) return finish(Ending::Kind::kFinished);
  run_.counters.cycles = cpu_.curCycle();
  if (inst->isStore()) guest_.note_store({inst->effAddr, inst->effAddr + inst->effSize});
  // A `rep` counts once for each decision, as on the model.
  const bool repeats = is_counted_repeat(inst);
  run_.outcome.instructions +=
      repeats || (ends_instruction(inst) && !std::exchange(in_repeat_, false));
  in_repeat_ |= repeats;
  if (run_.outcome.instructions == program_.stop_after) return finish(Ending::Kind::kFinished);
  if (run_.outcome.instructions > program_.instruction_limit) {
    finish(Ending::Kind::kTimeout, "still running on gem5 at the instruction limit");
  }
}

void Watcher::finish(Ending::Kind kind, std::string detail) {
  finished_ = true;
  run_.outcome.ending = {kind, last_committed_ ? pc_of(last_committed_) : program_.registers.pc,
                         std::move(detail)};
  gem5::exitSimLoop("seqct");
}

Speculation Watcher::speculation_at(Sequence sequence) const {
  const auto path = wrong_paths_.upper_bound(sequence);
  return path != wrong_paths_.end() && path->second.first <= sequence ? path->second.cause
                                                                      : Speculation{};
}

HardwareRun Watcher::run() {
  while (!finished_) {
    const DynInstPtr before = last_committed_;
    setitimer(ITIMER_PROF, &kHangTimer, nullptr);
    gem5::simulate(kPatience * cpu_.clockPeriod());
    if (!finished_ && last_committed_ == before)
      finish(Ending::Kind::kTimeout, "gem5's CPU is stuck");
  }
  if (predictor_) {
    const Counters front = predictor_->counters();
    run_.counters = {run_.counters.cycles, run_.counters.squashes, front.predictor_lookups,
                     front.branches, front.btu};
  }
  run_.trace = recorder_.finish(run_.counters.cycles);
  for (Event& event : run_.trace.details)
    event.speculation = speculation_at(event.speculation.origin);
  run_.outcome.digest = guest_.digest();
  for (Range range : request_.outputs) run_.outputs.push_back(guest_.read(range));
  return std::move(run_);
}

}  // namespace seqct
