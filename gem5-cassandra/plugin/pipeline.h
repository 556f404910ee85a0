// How the plug-in reads and holds gem5's O3 pipeline. gem5 has no hook for holding fetch or for
// ordering loads, so this file, and no other, reaches into private members (the plug-in is compiled
// with -fno-access-control). They are the same in gem5 24.0 and 24.1.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "arch/x86/insts/macroop.hh"
#include "arch/x86/insts/microldstop.hh"
#include "arch/x86/insts/micromediaop.hh"
#include "arch/x86/pcstate.hh"
#include "arch/x86/regs/float.hh"
#include "arch/x86/regs/misc.hh"
#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"
#include "cpu/pred/tage.hh"
#include "machine/random.h"
#include "machine/types.h"
#include "mem/cache/base.hh"
#include "mem/cache/replacement_policies/lru_rp.hh"
#include "mem/cache/tags/base_set_assoc.hh"
#include "mem/page_table.hh"
#include "sim/probe/probe.hh"
#include "sim/process.hh"
#include "sim/system.hh"

namespace seqct {

using gem5::o3::DynInstPtr;
using Cpu = gem5::o3::CPU;
using PcState = gem5::X86ISA::PCState;

class Probes {
 public:
  template <typename Argument = DynInstPtr>
  void listen(gem5::SimObject& owner, const std::string& point,
              std::type_identity_t<std::function<void(const Argument&)>> handler) {
    // gem5 says nothing when a probe is missing, and its events would go unseen.
    const auto is_it = [&](const gem5::ProbePoint* each) { return each->getName() == point; };
    panic_if(std::ranges::none_of(owner.getProbeManager()->points, is_it), "%s has no probe '%s'",
             owner.name(), point);
    listeners_.push_back(std::make_unique<gem5::ProbeListenerArgFunc<Argument>>(
        owner.getProbeManager(), point, handler));
  }

 private:
  std::vector<std::unique_ptr<gem5::ProbeListener>> listeners_;
};

inline Address pc_of(const DynInstPtr& inst) { return inst->pcState().instAddr(); }

inline Address fall_through_of(const DynInstPtr& inst) {
  return pc_of(inst) + inst->pcState().as<PcState>().size();
}

inline bool starts_instruction(const DynInstPtr& inst) { return inst->pcState().microPC() == 0; }

inline bool ends_instruction(const DynInstPtr& inst) {
  return !inst->isMicroop() || inst->isLastMicroop();
}

// A branch within one instruction's microcode.
inline bool is_microbranch(const DynInstPtr& inst) {
  return inst->isControl() && !ends_instruction(inst);
}

// Of the micro-operation itself.
inline std::string_view own_mnemonic_of(const gem5::StaticInst& op) { return op.mnemonic; }

inline std::span<const gem5::StaticInstPtr> microops_of(const gem5::StaticInst& macroop) {
  const auto& whole = dynamic_cast<const gem5::X86ISA::MacroopBase&>(macroop);
  return {whole.microops, whole.numMicroops};
}

inline void make_nop(gem5::StaticInst& op) { op.flags[gem5::StaticInstFlags::IsNop] = true; }

inline bool is_locked(const gem5::StaticInstPtr& op) {
  return op->isLoad() && op->isNonSpeculative() &&
         dynamic_cast<const gem5::X86ISA::MemOp&>(*op).memFlags & gem5::Request::LOCKED_RMW;
}

// Makes a part of a locked instruction as it is in the plain one, which is the same to one thread.
inline void unlock(const gem5::StaticInstPtr& op) {
  using Flags = gem5::StaticInstFlags;
  for (auto flag : {Flags::IsNonSpeculative, Flags::IsReadBarrier, Flags::IsWriteBarrier})
    op->flags[flag] = false;
  if (const auto* access = dynamic_cast<const gem5::X86ISA::MemOp*>(op.get()))
    const_cast<gem5::Request::FlagsType&>(access->memFlags) &= ~gem5::Request::LOCKED_RMW;
}

inline std::string mnemonic_of(const DynInstPtr& inst) {
  return (inst->macroop ? inst->macroop : inst->staticInst)->getName();
}

// The microcode of `rep movs`, `stos` and `lods` decides once before the first iteration and once
// after each, exactly as often as the instruction's trace has outcomes.
inline bool is_counted_repeat(const DynInstPtr& inst) {
  if (!inst->macroop || !inst->isCondCtrl() || !is_microbranch(inst)) return false;
  const std::string name = mnemonic_of(inst);
  return name.starts_with("movs") || name.starts_with("stos") || name.starts_with("lods");
}

inline BranchKind branch_kind_of(const DynInstPtr& inst) {
  using enum BranchKind;
  if (inst->isCondCtrl()) return kConditional;
  if (inst->isReturn()) return kReturn;
  if (inst->isCall()) return inst->isDirectCtrl() ? kCall : kIndirectCall;
  return inst->isDirectCtrl() ? kJump : kIndirectJump;
}

inline PcState taken_side(const DynInstPtr& inst) { return inst->branchTarget()->as<PcState>(); }

// Where control goes after `inst`, which has executed.
inline PcState next_after(const DynInstPtr& inst) {
  PcState next = inst->pcState().as<PcState>();
  inst->staticInst->advancePC(next);
  return next;
}

// Call while the fetch stage runs. It then fetches no more until `release_fetch` or any squash.
inline void hold_fetch(Cpu& cpu) {
  cpu.fetch.fetchStatus[0] = gem5::o3::Fetch::QuiescePending;
  cpu.fetch.numInst = cpu.fetch.fetchWidth;
}

inline bool fetch_is_held(const Cpu& cpu) {
  return cpu.fetch.fetchStatus[0] == gem5::o3::Fetch::QuiescePending;
}

inline void release_fetch(Cpu& cpu) {
  cpu.wakeCPU();
  cpu.fetch.fetchStatus[0] = gem5::o3::Fetch::Running;
  cpu.fetch._status = cpu.fetch.updateFetchStatus();
}

// The instructions in this set keep every younger load from issuing until they have executed.
inline auto& load_barriers(Cpu& cpu) { return cpu.iew.instQueue.memDepUnit[0].loadBarrierSNs; }

// After `lfence`, the next instruction to be renamed waits for all older ones.
inline bool& serializes_next(Cpu& cpu) { return cpu.rename.serializeOnNextInst[0]; }

// What execution has asked commit to squash in this cycle.
inline const gem5::o3::IEWStruct& squash_signals(Cpu& cpu) { return *cpu.iew.toCommit; }

inline bool rob_is_full(Cpu& cpu) { return cpu.rob.numFreeEntries() <= 2 * cpu.iew.dispatchWidth; }

inline bool lacks_mshr(const gem5::BaseCache& cache) { return cache.mshrQueue.isFull(); }

// Such an instruction ignores its operands' readiness, since every older one has committed.
inline bool issues_at_commit(const DynInstPtr& inst) {
  return inst->isNonSpeculative() || inst->isStoreConditional() || inst->isAtomic() ||
         inst->isReadBarrier() || inst->isWriteBarrier();
}

// Between rename and dispatch, makes `inst` wait for a call of `supply_operand` too.
inline void add_operand(const DynInstPtr& inst) {
  --inst->readyRegs;
  inst->clearCanIssue();
}

inline void supply_operand(Cpu& cpu, const DynInstPtr& inst) {
  if (inst->isSquashed()) return;
  inst->markSrcRegReady();
  if (inst->isInIQ()) cpu.iew.instQueue.addIfReady(inst);
}

inline bool is_ready(Cpu& cpu, gem5::PhysRegIdPtr reg) {
  return reg->is(gem5::InvalidRegClass) || cpu.scoreboard.getReg(reg);
}

// Whether `inst`, which is writing back, makes `reg` ready.
inline bool wakes(const DynInstPtr& inst, gem5::PhysRegIdPtr reg) {
  if (inst->isSquashed() || !inst->isExecuted() || inst->getFault() != gem5::NoFault) return false;
  for (size_t i = 0; i < inst->numDestRegs(); ++i) {
    if (inst->renamedDestIdx(i) == reg) return true;
  }
  return false;
}

inline uint64_t value_of(Cpu& cpu, gem5::PhysRegIdPtr reg) {
  return reg->is(gem5::InvalidRegClass) ? 0 : cpu.regFile.getReg(reg);
}

// Of a memory micro-operation: the index and the base, which come first among its sources.
inline std::array<gem5::PhysRegIdPtr, 2> address_registers_of(const DynInstPtr& inst) {
  return {inst->renamedSrcIdx(0), inst->renamedSrcIdx(1)};
}

// Those two must be ready.
inline Range range_of_store(Cpu& cpu, const DynInstPtr& inst) {
  const auto& operation = dynamic_cast<const gem5::X86ISA::MemOp&>(*inst->staticInst);
  const auto& address = dynamic_cast<const gem5::X86ISA::AddrOp&>(*inst->staticInst);
  const auto [index, base] = address_registers_of(inst);
  const Address offset = address.scale * value_of(cpu, index) + value_of(cpu, base) + address.disp;
  const Address begin =
      cpu.readMiscRegNoEffect(gem5::X86ISA::misc_reg::segEffBase(address.segment), 0) +
      gem5::bits(offset, 8 * operation.addressSize - 1, 0);
  const bool is_pair = std::string_view(operation.mnemonic).starts_with("stsplit");
  return {begin, begin + (operation.dataSize << is_pair)};
}

// A digest of the operands, if `inst` is SSE arithmetic and has executed.
inline std::optional<uint64_t> float_operands_of(Cpu& cpu, const DynInstPtr& inst) {
  namespace x86 = gem5::X86ISA;
  constexpr std::string_view kArithmetic[] = {"maddf", "msubf", "mmulf", "mdivf", "msqrt"};
  if (!inst->isFloating() || !std::ranges::count(kArithmetic, inst->staticInst->mnemonic))
    return {};
  const auto& media = dynamic_cast<const x86::MediaOpBase&>(*inst->staticInst);
  const auto* first = dynamic_cast<const x86::Src1Op*>(inst->staticInst.get());
  const auto* second = dynamic_cast<const x86::Src2Op*>(inst->staticInst.get());
  uint64_t digest = 0;
  // It also reads its destination, but only to keep the lanes that it does not write.
  for (size_t i = 0; i < inst->numSrcRegs(); ++i) {
    const gem5::RegId& reg = inst->srcRegIdx(i);
    if (!reg.is(gem5::FloatRegClass) ||
        !((first && reg.index() == first->src1) || (second && reg.index() == second->src2))) {
      continue;
    }
    const uint64_t value = value_of(cpu, inst->renamedSrcIdx(i));
    digest =
        combine(digest, media.scalarOp() ? gem5::bits(value, 8 * media.srcSize - 1, 0) : value);
  }
  return digest;
}

inline gem5::branch_prediction::BPredUnit& predictor_of(Cpu& cpu) { return *cpu.fetch.branchPred; }

// Oldest first, with those that have been squashed or have committed in this cycle.
inline const auto& instructions_in(const Cpu& cpu) { return cpu.instList; }

// `write` sets registers, each of which would otherwise ask for a squash.
template <typename Write>
void start_at(Cpu& cpu, Address pc, Write write) {
  cpu.thread[0]->noSquashFromTC = true;
  write();
  cpu.fetch.pc[0]->update(PcState(pc));
  cpu.thread[0]->noSquashFromTC = false;
}

inline void unmap_everything(gem5::Process& process) {
  process.pTable->pTable.clear();
  process.memState->_vmaList.clear();
}

// The number of the bimodal counter for `pc`, if `predictor` is a TAGE.
inline std::optional<size_t> tage_counter_of(gem5::branch_prediction::BPredUnit& predictor,
                                             Address pc) {
  const auto* owner = dynamic_cast<gem5::branch_prediction::TAGE*>(&predictor);
  return owner ? std::optional<size_t>(owner->tage->bindex(pc)) : std::nullopt;
}

// Makes that counter lean weakly one way.
inline void set_tage_counter(gem5::branch_prediction::BPredUnit& predictor, size_t counter,
                             bool taken) {
  auto& tage = *dynamic_cast<gem5::branch_prediction::TAGE&>(predictor).tage;
  tage.btablePrediction[counter] = taken;
  tage.btableHysteresis[counter >> tage.logRatioBiModalHystEntries] = !taken;
}

inline gem5::memory::BackingStoreEntry ram_of(const Cpu& cpu) {
  return cpu.system->getPhysMem().getBackingStore().at(0);
}

inline bool has_asked_for(const gem5::BaseCache& cache, gem5::Addr line) {
  return cache.inMissQueue(line, false) || cache.inCache(line, false);
}

// Copies a line from memory into `cache`, in no time.
inline void install(gem5::BaseCache& cache, Cpu& cpu, gem5::Addr line, bool writable) {
  if (cache.inCache(line, false) || cache.writeBuffer.isFull()) return;
  gem5::Packet fill(std::make_shared<gem5::Request>(line, kLineSize, 0, cpu.dataRequestorId()),
                    gem5::MemCmd::ReadResp);
  const gem5::memory::BackingStoreEntry ram = ram_of(cpu);
  fill.dataStatic(ram.pmem + (line - ram.range.start()));
  if (!writable) fill.setHasSharers();
  gem5::PacketList evictions;
  cache.handleFill(&fill, nullptr, evictions, true);
  cache.tempBlock->invalidate();  // Where the line went if the cache had no place for it.
  std::erase_if(evictions, [](const gem5::Packet* each) {
    return each->isCleanEviction() && (delete each, true);
  });
  cache.doWritebacks(evictions, cache.clockEdge());
}

inline bool has_misses(const gem5::BaseCache& cache) { return !cache.mshrQueue.isEmpty(); }

inline size_t line_count_of(const gem5::BaseCache& cache) { return cache.tags->numBlocks; }

// Calls `visit(physical address, age)` for each line. Its age counts the lines of its set that were
// used later, and is 0 under any other policy than LRU.
template <typename Visit>
void for_each_line(gem5::BaseCache& cache, Visit visit) {
  std::map<uint32_t, std::vector<std::pair<gem5::Tick, Address>>> sets;
  using Lru = gem5::replacement_policy::LRU;
  const auto* tags = dynamic_cast<const gem5::BaseSetAssoc*>(cache.tags);
  const bool is_lru = tags && dynamic_cast<const Lru*>(tags->replacementPolicy);
  cache.tags->forEachBlk([&](gem5::CacheBlk& block) {
    const auto* use =
        is_lru ? static_cast<const Lru::LRUReplData*>(block.replacementData.get()) : nullptr;
    if (!block.isValid()) return;
    sets[block.getSet()].emplace_back(use ? use->lastTouchTick : 0,
                                      cache.tags->regenerateBlkAddr(&block));
  });
  for (const auto& [set, lines] : sets) {
    for (const auto& [used, address] : lines) {
      visit(address,
            std::ranges::count_if(lines, [&](const auto& other) { return other.first > used; }));
    }
  }
}

}  // namespace seqct
