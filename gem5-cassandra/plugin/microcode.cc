#include "gem5-cassandra/plugin/microcode.h"

#include "arch/x86/insts/microregop.hh"
#include "arch/x86/regs/ccr.hh"
#include "arch/x86/regs/int.hh"

namespace seqct {
namespace {

using gem5::RegId;
using gem5::StaticInst;
using Microops = std::span<const gem5::StaticInstPtr>;

// A narrower write keeps the rest of its register.
constexpr int kWholeRegister = 4, kWholeHalf = 8;

bool is_one_of(const StaticInst& op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, own_mnemonic_of(op));
}

// These mean nothing from one instruction to the next.
bool is_scratch(const RegId& reg) {
  namespace x86 = gem5::X86ISA;
  if (reg.is(gem5::IntRegClass))
    return (reg.index() & ~x86::IntFoldBit) >= x86::int_reg::NumArchRegs;
  if (reg.is(gem5::CCRegClass)) return reg == x86::cc_reg::Ecf || reg == x86::cc_reg::Ezf;
  return reg.is(gem5::FloatRegClass) && reg.index() >= x86::float_reg::MicrofpBase &&
         reg.index() < x86::float_reg::NumRegs;
}

bool writes(const StaticInst& op, const RegId& reg) {
  for (int i = 0; i < op.numDestRegs(); ++i) {
    if (op.destRegIdx(i) == reg) return true;
  }
  return false;
}

bool has_one_operand_twice(const StaticInst& op) {
  return is_one_of(op, {"xor", "sub", "mxor"}) &&
         dynamic_cast<const gem5::X86ISA::Src1Op&>(op).src1 ==
             dynamic_cast<const gem5::X86ISA::Src2Op&>(op).src2;
}

// As in `xor eax, eax`.
bool clears(const StaticInst& op) {
  if (!has_one_operand_twice(op)) return false;
  const auto* integer = dynamic_cast<const gem5::X86ISA::RegOpBase*>(&op);
  return !integer || integer->dataSize >= kWholeRegister;
}

// Whether it reads its destination, although it replaces all of it.
bool overwrites(const StaticInst& op) {
  if (is_one_of(op, {"lea"})) {
    return dynamic_cast<const gem5::X86ISA::MemOp&>(op).dataSize >= kWholeRegister;
  }
  if (!is_one_of(op, {"mov2fp", "mov2int"})) return false;
  return dynamic_cast<const gem5::X86ISA::MediaOpBase&>(op).destSize >=
         (is_one_of(op, {"mov2fp"}) ? kWholeHalf : kWholeRegister);
}

// These read the old flags only to keep the auxiliary carry, which x86 leaves undefined.
bool sets_flags_afresh(const StaticInst& op) {
  namespace x86 = gem5::X86ISA;
  constexpr int kDefined = x86::ZFBit | x86::SFBit | x86::PFBit;
  if (!is_one_of(op, {"and", "slli", "srli", "srai"})) return false;
  const auto& integer = dynamic_cast<const x86::RegOpBase&>(op);
  const auto* count = dynamic_cast<const x86::Imm8Op*>(&op);
  return (integer.ext & kDefined) == kDefined &&
         (!count || count->imm8 % (integer.dataSize == 8 ? 64 : 32));
}

// The number of the source that only holds the destination's old value.
int merged_source_of(const StaticInst& op) {
  // `lea` has its index and base first, and either may be the destination too.
  for (int i = is_one_of(op, {"lea"}) ? 2 : 0; i < op.numSrcRegs(); ++i) {
    if (op.numDestRegs() && op.srcRegIdx(i) == op.destRegIdx(0)) return i;
  }
  return -1;
}

// gem5 reads an invalid register as 0, without waiting.
void drop_needless_sources(Microops microops) {
  const bool is_straight = std::ranges::none_of(microops.first(microops.size() - 1),
                                                [](const auto& op) { return op->isControl(); });
  for (size_t position = 0; position < microops.size(); ++position) {
    StaticInst& op = *microops[position];
    const auto is_left_over = [&](const RegId& reg) {
      return is_straight && is_scratch(reg) &&
             std::ranges::none_of(microops.first(position),
                                  [&](const auto& earlier) { return writes(*earlier, reg); });
    };
    const bool is_constant = clears(op);
    const int merged = overwrites(op) ? merged_source_of(op) : -1;
    for (int i = 0; i < op.numSrcRegs(); ++i) {
      const RegId reg = op.srcRegIdx(i);
      if (i == merged || is_left_over(reg) ||
          (reg.is(gem5::CCRegClass) ? reg == gem5::X86ISA::cc_reg::Zaps && sets_flags_afresh(op)
                                    : is_constant)) {
        op.setSrcRegIdx(i, RegId());
      }
    }
  }
}

// gem5 exchanges by three `xor`s, which clear a register that is exchanged with itself.
void mend_self_exchange(Microops microops) {
  constexpr int kSecondOperand = 1;
  for (const gem5::StaticInstPtr& op : microops) op->setSrcRegIdx(kSecondOperand, RegId());
}

}  // namespace

Microcode::Microcode(Cpu& cpu, bool keeps_fences) {
  probes_.listen(cpu, "Rename", [this](const DynInstPtr& inst) { renamed_ = inst; });
  probes_.listen(cpu, "Fetch", [this, &cpu, keeps_fences](const DynInstPtr& inst) {
    // In gem5 a fence that has been squashed still stops the path that follows the squash.
    if (renamed_ && renamed_->isSquashed()) serializes_next(cpu) = false;
    if (!inst->macroop || !starts_instruction(inst)) return;
    const Microops microops = microops_of(*inst->macroop);
    if (has_one_operand_twice(*microops[0]) && mnemonic_of(inst) == "xchg")
      return mend_self_exchange(microops);
    drop_needless_sources(microops);
    // A warning, such as `movnti`'s, is a fault that squashes all that follows it.
    if (is_one_of(*microops[0], {"warn_once"})) make_nop(*microops[0]);
    if (keeps_fences || std::ranges::none_of(microops, is_locked)) return;
    std::ranges::for_each(microops, unlock);
  });
}

}  // namespace seqct
