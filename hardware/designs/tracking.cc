#include "hardware/designs/tracking.h"

namespace seqct {

void Tracking::reset(const Program& program) {
  slots_ = program.slots;
  memory_.clear();
  stores_located_ = 0;
  undo_.clear();
  checkpoints_.clear();
  registers_.fill(starts_tainted(nullptr) ? kNever : 0);
  for (const Slot& slot : slots_) {
    if (!slot.in_register || !starts_tainted(&slot)) continue;
    for_each_register(registers_of(slot), [&](int reg) { registers_[reg] = kNever; });
  }
}

void Tracking::rollback() {
  registers_ = checkpoints_.back().registers;
  stores_located_ = checkpoints_.back().stores_located;
  for (; undo_.size() > checkpoints_.back().undo_size; undo_.pop_back()) {
    memory_[undo_.back().first] = undo_.back().second;
  }
  checkpoints_.pop_back();
}

Tracking::Word Tracking::word_at(Address address) const {
  if (const auto known = memory_.find(address); known != memory_.end()) return known->second;
  Word word;
  for (Cycle& byte : word) {
    const auto slot = std::ranges::find_if(slots_, [&](const Slot& each) {
      return !each.in_register && each.range().contains(address);
    });
    byte = starts_tainted(slot == slots_.end() ? nullptr : &*slot) ? kNever : 0;
    ++address;
  }
  return word;
}

void Tracking::write(Range range, Cycle public_at) {
  for (Address address = range.begin & ~7; address < range.end; address += 8) {
    Word word = word_at(address);
    if (!checkpoints_.empty()) undo_.emplace_back(address, word);
    for (int i = 0; i < 8; ++i) {
      if (range.contains(address + i)) word[i] = public_at;
    }
    memory_[address] = word;
  }
}

Cycle Tracking::public_at(RegisterSet registers) const {
  Cycle latest = 0;
  for_each_register(registers, [&](int reg) { latest = std::max(latest, registers_[reg]); });
  return latest;
}

Cycle Tracking::loaded_public_at(const Step& step) const {
  Cycle latest = 0;
  for (const Access& access : step.accesses) {
    if (!access.reads) continue;
    latest = std::max(latest, stores_located_);
    for (Address address = access.address & ~7; address < access.range().end; address += 8) {
      const Word word = word_at(address);
      for (int i = 0; i < 8; ++i) {
        if (access.range().contains(address + i)) latest = std::max(latest, word[i]);
      }
    }
  }
  return latest;
}

void Tracking::propagate(const Step& step, Cycle safe) {
  const Instruction& instruction = step.instruction;
  // The taint of what a load returns is unknown until the load may use its address.
  const Cycle located = std::min(safe, public_at(instruction.address_reads));
  const Cycle result = std::max(
      {public_at(instruction.reads), loaded_public_at(step), instruction.loads ? located : 0});
  if (instruction.stores) stores_located_ = std::max(stores_located_, located);
  for (const Access& access : step.accesses) {
    if (access.writes && !step.faults)
      write(access.range(), instruction.branch.is_call() ? 0 : result);
  }
  for_each_register(instruction.writes, [&](int reg) {
    registers_[reg] = instruction.merges & set_of(reg) ? std::max(registers_[reg], result) : result;
  });
}

}  // namespace seqct
