#include "hardware/designs/tracking.h"

namespace seqct {

void Tracking::start(const Program& program) {
  slots_ = program.slots;
  registers_.fill(starts_tainted(nullptr) ? kAlwaysTainted : 0);
  registers_[kStoresLocated] = 0;
  for (const Slot& slot : slots_) {
    if (!slot.in_register || !starts_tainted(&slot)) continue;
    for_each_register(registers_of(slot), [&](int reg) { registers_[reg] = kAlwaysTainted; });
  }
}

Sequence Tracking::guard(const Fetched& fetched) {
  const auto forget_committed = [&](auto& log) {
    while (!log.empty() && log.front().writer < fetched.oldest) log.pop_front();
  };
  forget_committed(register_undo_);
  forget_committed(memory_undo_);
  latest_ = fetched.sequence;
  const Instruction& instruction = fetched.step.instruction;
  if (instruction.level < Isa::kV3) return track(fetched.step, latest_);

  const RegisterSet used = instruction.reads | instruction.address_reads | instruction.merges;
  for_each_register(used & kSseRegisters, [&](int reg) {
    write_register(reg, std::max(registers_[reg], registers_[upper_part_of(reg)]));
  });
  const Sequence guard = track(fetched.step, latest_);
  for (Slice slice : instruction.destinations) {
    if (slice.size > kXmmSize && set_of(slice.reg) & kSseRegisters) {
      write_register(upper_part_of(slice.reg), registers_[slice.reg]);
    }
  }
  return guard;
}

void Tracking::squash(Sequence first) {
  const auto undo = [&](auto& log, auto& values) {
    for (; !log.empty() && log.back().writer >= first; log.pop_back()) {
      values[log.back().where] = log.back().before;
    }
  };
  undo(register_undo_, registers_);
  undo(memory_undo_, memory_);
  latest_ = first - 1;
}

Tracking::Word Tracking::word_at(Address address) const {
  if (const auto known = memory_.find(address); known != memory_.end()) return known->second;
  Word word;
  for (Sequence& byte : word) {
    const auto slot = std::ranges::find_if(slots_, [&](const Slot& each) {
      return !each.in_register && each.range().contains(address);
    });
    byte = starts_tainted(slot == slots_.end() ? nullptr : &*slot) ? kAlwaysTainted : 0;
    ++address;
  }
  return word;
}

void Tracking::write(Range range, Sequence public_at) {
  for (Address address = range.begin & ~7; address < range.end; address += 8) {
    Word word = word_at(address);
    memory_undo_.push_back({latest_, address, word});
    for (int i = 0; i < 8; ++i) {
      if (range.contains(address + i)) word[i] = public_at;
    }
    memory_[address] = word;
  }
}

Sequence Tracking::public_at(RegisterSet registers) const {
  Sequence latest = 0;
  for_each_register(registers, [&](int reg) { latest = std::max(latest, registers_[reg]); });
  return latest;
}

Sequence Tracking::loaded_public_at(const Step& step) const {
  Sequence latest = 0;
  for (const Access& access : step.accesses) {
    if (!access.reads) continue;
    latest = std::max(latest, registers_[kStoresLocated]);
    for (Address address = access.address & ~7; address < access.range().end; address += 8) {
      const Word word = word_at(address);
      for (int i = 0; i < 8; ++i) {
        if (access.range().contains(address + i)) latest = std::max(latest, word[i]);
      }
    }
  }
  return latest;
}

void Tracking::propagate(const Step& step, Sequence self) {
  const Instruction& instruction = step.instruction;
  // The taint of what a load returns is unknown until the load may use its address.
  const Sequence located = std::min(self, public_at(instruction.address_reads));
  const Sequence result = std::max(
      {public_at(instruction.reads), loaded_public_at(step), instruction.loads ? located : 0});
  if (instruction.stores)
    write_register(kStoresLocated, std::max(registers_[kStoresLocated], located));
  for (const Access& access : step.accesses) {
    if (access.writes && !step.faults)
      write(access.range(), instruction.branch.is_call() ? 0 : result);
  }
  write_registers(instruction, result);
}

void Tracking::write_registers(const Instruction& instruction, Sequence public_at) {
  for_each_register(instruction.writes, [&](int reg) {
    const bool merges = instruction.merges & set_of(reg);
    write_register(reg, merges ? std::max(registers_[reg], public_at) : public_at);
  });
}

void Tracking::write_register(int reg, Sequence public_at) {
  if (registers_[reg] == public_at) return;
  register_undo_.push_back({latest_, static_cast<Address>(reg), registers_[reg]});
  registers_[reg] = public_at;
}

}  // namespace seqct
