#include "harness/attacker/gauge.h"

#include <utility>

namespace seqct {

int distance_bytes(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.is_branch()) return sizeof(Address);
  const int bytes = !instruction.destinations.empty() ? instruction.destinations[0].size
                    : !step.accesses.empty()          ? step.accesses[0].size
                    : !instruction.sources.empty()    ? instruction.sources[0].size
                                                      : 8;
  return std::min(bytes, 8);
}

uint64_t Gauge::read(Slice slice) const {
  uint64_t value = 0;
  std::memcpy(&value, &machine_.value_of(slice.reg)[slice.offset], std::min<int>(slice.size, 8));
  return value;
}

void Gauge::step(const Step& step) {
  const Instruction& instruction = step.instruction;
  const Memory& memory = machine_.memory();
  if (const Instruction* done = std::exchange(pending_, nullptr)) {
    value_ = done->is_branch() ? instruction.pc()
             : written_.size() ? memory.read_word(written_.begin, written_.size())
                               : read(done->destinations[0]);
  }
  if (instruction.pc() != site_.pc || seen_++ != site_.occurrence) return;
  if (reading_ == kAddress) {
    if (!step.accesses.empty()) value_ = step.accesses[0].address;
    return;
  }
  if (step.faults) return;
  const Address address = step.accesses.empty() ? 0 : step.accesses[0].address;
  const int bytes = distance_bytes(step);
  if (instruction.is_branch() || instruction.stores || !instruction.destinations.empty()) {
    written_ = {address, address + instruction.stores * bytes};
    pending_ = &instruction;
    return;
  }
  std::vector<uint64_t> operands;
  if (instruction.loads) operands.push_back(memory.read_word(address, bytes));
  for (Slice slice : instruction.sources) operands.push_back(read(slice));
  operands.resize(2, instruction.immediate);
  value_ = instruction.operation == Operation::kAnd ? operands[0] & operands[1]
                                                    : operands[0] - operands[1];
}

}  // namespace seqct
