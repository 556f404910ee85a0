#include "gem5-cassandra/plugin/held_loads.h"

namespace seqct {

void HeldLoads::forget_squashed() {
  const auto trim = [](auto& by_age) {
    while (!by_age.empty() && by_age.rbegin()->second.inst->isSquashed()) {
      by_age.erase(std::prev(by_age.end()));
    }
  };
  trim(stores_);
  trim(loads_);
}

HeldLoads::Load* HeldLoads::producer_of(gem5::PhysRegIdPtr reg) {
  const auto producer = producers_.find(reg);
  const auto load = producer == producers_.end() ? loads_.end() : loads_.find(producer->second);
  return load == loads_.end() ? nullptr : &load->second;
}

void HeldLoads::renamed(const DynInstPtr& inst) {
  forget_squashed();
  for (size_t i = 0; i < inst->numSrcRegs() && !issues_at_commit(inst); ++i) {
    if (Load* load = producer_of(inst->renamedSrcIdx(i))) {
      load->dependants.push_back(inst);
      add_operand(inst);
    }
  }
  if (inst->isLoad() && !stores_.empty()) {
    loads_[inst->seqNum] = {inst};
    for (size_t i = 0; i < inst->numDestRegs(); ++i) {
      if (!inst->renamedDestIdx(i)->isFixedMapping())
        producers_[inst->renamedDestIdx(i)] = inst->seqNum;
    }
  }
  if (inst->isStore()) stores_[inst->seqNum] = {inst};
}

// gem5 works out a store's address only when it has the data too, so this does it sooner.
bool HeldLoads::locate(Store& store, const DynInstPtr& writing) {
  const auto is_usable = [&](gem5::PhysRegIdPtr reg) {
    return !producer_of(reg) && (is_ready(cpu_, reg) || wakes(writing, reg));
  };
  if (!store.range && std::ranges::all_of(address_registers_of(store.inst), is_usable)) {
    store.range = range_of_store(cpu_, store.inst);
  }
  return store.range.has_value();
}

void HeldLoads::writes_back(const DynInstPtr& inst) {
  forget_squashed();
  if (inst->isExecuted()) stores_.erase(inst->seqNum);
  if (const auto load = loads_.find(inst->seqNum); load != loads_.end()) {
    load->second.has_value = inst->isExecuted();
  }
  if (const gem5::o3::IEWStruct& signals = squash_signals(cpu_); signals.squash[0]) {
    for (auto load = loads_.lower_bound(signals.squashedSeqNum[0]); load != loads_.end(); ++load) {
      load->second.is_doomed = true;
    }
  }
  auto unlocated = stores_.begin();
  for (auto each = loads_.begin(); each != loads_.end();) {
    for (; unlocated != stores_.end() && unlocated->first < each->first; ++unlocated) {
      if (!locate(unlocated->second, inst)) return;
    }
    const Load& load = each->second;
    const auto overlaps = [&](const auto& store) {
      return store.second.range->overlaps(
          {load.inst->effAddr, load.inst->effAddr + load.inst->effSize});
    };
    if (!load.has_value || load.is_doomed || std::any_of(stores_.begin(), unlocated, overlaps)) {
      ++each;
      continue;
    }
    for (const DynInstPtr& dependant : load.dependants) supply_operand(cpu_, dependant);
    each = loads_.erase(each);
  }
}

}  // namespace seqct
