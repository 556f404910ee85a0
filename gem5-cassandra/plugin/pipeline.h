// How the plug-in reads and holds gem5's O3 pipeline. gem5 has no hook for holding fetch or for
// ordering loads, so this reaches into private members (the plug-in is compiled with
// -fno-access-control). They are those of gem5 24.0.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "arch/x86/pcstate.hh"
#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"
#include "machine/types.h"
#include "sim/probe/probe.hh"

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

}  // namespace seqct
