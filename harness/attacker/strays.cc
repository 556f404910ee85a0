#include "harness/attacker/strays.h"

#include <utility>

namespace seqct {

void Strays::start(bool own_values) {
  own_values_ = own_values;
  steered_ = false;
  caller_ = 0;
  walks_.clear();
}

const Range* Strays::object_at(Address address) const {
  const auto after = std::ranges::upper_bound(objects_, address, {}, &Range::begin);
  return after != objects_.begin() && after[-1].contains(address) ? &after[-1] : nullptr;
}

// A loop that goes on by equal steps, over the edge of an object.
bool Strays::walks_off(Address pc, const Access& access) {
  Walk& walk = walks_[2 * pc + access.writes];
  const auto stride = static_cast<int64_t>(access.address - walk.last);
  const Walk old = std::exchange(walk, {access.address, stride, frame_});
  return old.frame == frame_ && stride && stride == old.stride &&
         object_at(old.last) != object_at(access.address);
}

bool Strays::lands_elsewhere(Address pc, const MemoryOperand& operand, const Access& access,
                             bool secret) {
  // The part of the address that the attacker does not choose says which object is meant.
  Address fixed = operand.displacement;
  for (const auto& [reg, scale] :
       {std::pair{operand.base, uint8_t{1}}, {operand.index, operand.scale}}) {
    if (reg != kNoRegister && !(taint_.all_of(set_of(reg)) & kPublicLabel)) {
      fixed += machine_.read(Gpr{reg}) * scale;
    }
  }
  const Range *object = object_at(access.address), *meant = object_at(fixed);
  if (meant) {
    const bool inside =
        object && access.range().end <= object->end && (object == meant || object->end == fixed);
    const bool overreads = object == meant && !access.writes;
    return !inside && !overreads && (secret || access.writes);
  }
  const Home& home = homes_.try_emplace({pc, caller_}, Home{object, secret}).first->second;
  return secret && !home.secret && object != home.object;
}

bool Strays::leaves_its_object(const Step& step, const Exposure& exposure) {
  const Instruction& instruction = step.instruction;
  const Address pc = instruction.pc();
  bool leaves = false;
  for (size_t i = 0; i < step.accesses.size() && !instruction.uses_stack; ++i) {
    const Access& access = step.accesses[i];
    if (!access.reads && !access.writes) continue;
    const bool chosen = exposure.address & kPublicLabel;
    if (steered_ || chosen) leaves |= walks_off(pc, access);
    if (chosen && !instruction.repeats && i < instruction.memory.size()) {
      leaves |= lands_elsewhere(pc, instruction.memory[i], access, exposure.loaded & kSecretLabel);
    }
  }
  steered_ |= (exposure.branch & kPublicLabel) != 0;
  if (instruction.branch.is_call()) caller_ = pc;
  frame_ += instruction.branch.is_call() || instruction.branch.kind == BranchKind::kReturn;
  if (!leaves || std::ranges::count(excused_, pc)) return false;
  if (own_values_) excused_.push_back(pc);
  return !own_values_;
}

}  // namespace seqct
