#include "gem5-cassandra/plugin/watcher.h"

#include <sys/time.h>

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
constexpr Cycle kFillStep = 256;

bool divides(const DynInstPtr& inst) {
  return is_microbranch(inst) && mnemonic_of(inst).find("div") != std::string::npos;
}

}  // namespace

Watcher::Watcher(Cpu& cpu, const Caches& caches, CassandraPredictor* predictor, Guest& guest,
                 const LoadRequest& load, const RunRequest& request)
    : cpu_(cpu),
      caches_(caches),
      predictor_(predictor),
      guest_(guest),
      program_(load.program),
      request_(request),
      mmu_(cpu, [this](const gem5::Request& each, auto mode) { translating(each, mode); }),
      bias_(request.start),
      passages_(cpu, *caches[static_cast<int>(Level::kL1d)], request.logged) {
  if (request.lists_transients) transients_.emplace(cpu);
  recorder_.start(ObserverKind::named(request.observer), request.kept);
  if (predictor) predictor->start(Design::named(request.design), load, request.start, recorder_);
  for (const auto& [pc, target] : request.start.targets) {
    if (!predictor) predictor_of(cpu).BTBUpdate(0, pc, PcState(target));
  }
  guest.start(request);
  warmer_.emplace(cpu, caches, guest, load, request.start);
  if (!predictor) warmer_->bring_all();
  for (size_t level = 0; level < caches.size(); ++level)
    watch(*caches[level], static_cast<Level>(level));
  probes_.listen(cpu, "Fetch", [this](const DynInstPtr& inst) { fetched(inst); });
  probes_.listen(cpu, "ToCommit", [this](const DynInstPtr& inst) { executed(inst); });
  probes_.listen(cpu, "Mispredict", [this](const DynInstPtr& inst) {
    ++run_.counters.squashes, ++run_.counters.mispredictions;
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

void Watcher::record(Event::Kind kind, Address address, const gem5::Request& request) {
  const Sequence next = last_fetched_ ? last_fetched_->seqNum + 1 : 0;
  record(kind, address, request.hasPC() ? request.getPC() : 0,
         request.isInstFetch()     ? next
         : request.hasInstSeqNum() ? request.getReqInstSeqNum()
                                   : 0);
}

void Watcher::translating(const gem5::Request& request, gem5::BaseMMU::Mode mode) {
  guest_.map_on_demand(request.getVaddr());
  record(request.isInstFetch() ? kTranslateCode : kTranslateData, page_of(request.getVaddr()),
         request);
  // After that event, so that an eviction is blamed on this access. A store reaches the cache only
  // once it has committed.
  if (mode != gem5::BaseMMU::Write) {
    warmer_->before_access(request.isInstFetch() ? Level::kL1i : Level::kL1d,
                           {request.getVaddr(), request.getVaddr() + 1});
  }
  if (transients_ && request.hasInstSeqNum())
    transients_->accesses(request.getReqInstSeqNum(), request.getVaddr());
}

void Watcher::watch(gem5::BaseCache& cache, Level level) {
  probes_.listen<gem5::CacheDataUpdateProbeArg>(
      cache, "Data Update", [this, level](const auto& change) {
        if ((finished_ && !waiting_for_fills_) || change.oldData.empty() == change.newData.empty())
          return;
        if (change.oldData.empty() && warmer_->is_bringing()) return;
        recorder_.record(change.oldData.empty() ? kFill : kEvict,
                         guest_.virtual_address(change.addr), cpu_.curCycle(), level);
      });
  if (level != Level::kL1d && level != Level::kL1i) return;
  const auto access = [this](const gem5::CacheAccessProbeArg& probe) {
    const gem5::Request& request = *probe.pkt->req;
    const Event::Kind kind = request.isInstFetch()          ? kFetch
                             : request.isCacheMaintenance() ? kFlush
                             : probe.pkt->isWrite()         ? kStore
                                                            : kLoad;
    // A user's defence may make accesses of its own, with only a physical address.
    record(kind, line_of(request.hasVaddr() ? request.getVaddr() : request.getPaddr()), request);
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
  if (predictor_ || !inst->isCondCtrl() || !inst->isDirectCtrl() || is_microbranch(inst)) return;
  // gem5's predictors take a branch only if the BTB has its target.
  Bias::Predictor& predictor = predictor_of(cpu_);
  bias_.apply(predictor, inst);
  if (request_.start.predicts_taken(pc_of(inst)) && !predictor.BTBValid(0, pc_of(inst)))
    predictor.BTBUpdate(0, pc_of(inst), taken_side(inst));
}

void Watcher::executed(const DynInstPtr& inst) {
  // No probe tells of the squash that follows a store bypass.
  const gem5::o3::IEWStruct& signals = squash_signals(cpu_);
  if (inst->isStore() && signals.squash[0] && !signals.mispredictInst[0] &&
      std::exchange(last_bypass_, signals.squashedSeqNum[0]) != signals.squashedSeqNum[0]) {
    ++run_.counters.squashes;
    record(kSquash, pc_of(inst), pc_of(inst), last_bypass_);
  }
  if (inst->isSquashed()) return;
  if (const auto operands = float_operands_of(cpu_, inst)) {
    record(kDivide, *operands, pc_of(inst), inst->seqNum);
  }
  if (!inst->isControl()) return;
  const PcState next = next_after(inst);
  record(divides(inst) ? kDivide : kResolve, next.instAddr() + next.microPC(), pc_of(inst),
         inst->seqNum);
}

void Watcher::committed(const DynInstPtr& inst) {
  if (finished_) return;
  const DynInstPtr previous = std::exchange(last_committed_, inst);
  const Sequence first = previous ? previous->seqNum + 1 : 1;
  if ((request_.kept || request_.logged.size() || transients_) && inst->seqNum != first) {
    Speculation cause{Source::kStl, pc_of(inst)};
    if (previous && previous->isControl() && previous->mispredicted()) {
      const bool replayed = predictor_ && predictor_->replays_at(pc_of(previous));
      cause = {replayed ? Source::kBtu : source_of(branch_kind_of(previous)), pc_of(previous)};
    }
    wrong_paths_[inst->seqNum] = {first, cause};
  }
  if (pc_of(inst) == program_.exit) return finish(Ending::Kind::kFinished);
  run_.counters.cycles = cpu_.curCycle();
  if (inst->isStore()) {
    const Range written{inst->effAddr, inst->effAddr + inst->effSize};
    guest_.note_store(written);
    warmer_->before_access(Level::kL1d, written);
  }
  // A `rep` counts once for each decision, as on the model.
  const bool repeats = is_counted_repeat(inst);
  run_.outcome.instructions +=
      repeats || (ends_instruction(inst) && !std::exchange(in_repeat_, false));
  in_repeat_ |= repeats;
  if (run_.outcome.instructions == program_.stop_after) return finish(Ending::Kind::kFinished);
  if (run_.outcome.instructions > request_.instruction_limit) {
    finish(Ending::Kind::kTimeout, "still running on gem5, long after the contract model finished");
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

// A wrong path's miss can outlast the program, and its line still ends up in the caches.
void Watcher::wait_for_fills() {
  const auto is_waiting = [](gem5::BaseCache* cache) { return has_misses(*cache); };
  waiting_for_fills_ = true;
  for (Cycle waited = 0; waited < kPatience && std::ranges::any_of(caches_, is_waiting);
       waited += kFillStep) {
    gem5::simulate(kFillStep * cpu_.clockPeriod());
  }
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
    run_.counters.predictor_lookups = front.predictor_lookups;
    run_.counters.branches = front.branches;
    run_.counters.btu = front.btu;
  }
  run_.outcome.digest = guest_.digest();
  for (Range range : request_.outputs) run_.outputs.push_back(guest_.read(range));
  const auto cause_of = [this](Sequence each) { return speculation_at(each); };
  run_.passages = passages_.finish(cause_of);
  if (transients_) run_.transients = transients_->finish(cause_of);
  if (run_.outcome.ending.pc == program_.exit) wait_for_fills();
  if (ObserverKind::named(request_.observer).reads_replacement_state) {
    for_each_line(*caches_[static_cast<int>(Level::kL1d)], [&](Address line, uint64_t age) {
      recorder_.record(kHolds, guest_.virtual_address(line), age, Level::kL1d);
    });
  }
  run_.trace = recorder_.finish(run_.counters.cycles);
  for (Event& event : run_.trace.details)
    event.speculation = speculation_at(event.speculation.origin);
  return std::move(run_);
}

}  // namespace seqct
