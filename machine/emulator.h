// Unicorn as the Machine uses it. All that we assume about Unicorn 2.1.4 is in this class, and in
// the list of instructions that instruction.cc supports.
#pragma once

#include <unicorn/unicorn.h>

#include <memory>

#include "machine/decoded_code.h"

namespace seqct {

class Emulator {
 public:
  // The state of the processor, hidden registers included.
  using Context = std::unique_ptr<uc_context, uc_err (*)(uc_context*)>;

  // Calls `hook` before each instruction. It must not throw.
  Emulator(DecodedCode& code, uc_cb_hookcode_t hook, void* data);

  void map(const Memory::Area& area);
  void unmap(Range range);
  // `range` must lie in one executable area.
  void discard_translations(Range range);

  // Returns at a `stop`, at an exception, or at a jump to memory that is not executable.
  void run(Address pc);
  // For the hook. Both take effect before the instruction does.
  void stop() { uc_emu_stop(engine_.get()); }
  void jump(Address pc) { uc_reg_write(engine_.get(), UC_X86_REG_RIP, &pc); }

  Address pc() const { return read_word(UC_X86_REG_RIP); }
  uint64_t read(Gpr reg) const { return read_word(kGeneral[reg]); }
  void write(Gpr reg, uint64_t value) { uc_reg_write(engine_.get(), kGeneral[reg], &value); }
  void set_thread_base(Address base) { uc_reg_write(engine_.get(), UC_X86_REG_FS_BASE, &base); }
  // These leave out the pc and the thread base. Registers are numbered as in Slot.
  Registers registers() const;
  RegisterValue value_of(size_t number) const;
  std::array<uint8_t, 10> x87_value(int index) const;
  void set_register(size_t number, const Registers& from);
  void set_registers(const Registers& registers);

  Context new_context() const;
  void save(Context& context) const { uc_context_save(engine_.get(), context.get()); }
  void restore(const Context& context) { uc_context_restore(engine_.get(), context.get()); }
  // To the state in which Linux starts a process.
  void reset() { restore(power_on_); }

  static constexpr std::array<int, 16> kGeneral = {
      UC_X86_REG_RAX, UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_RBX,
      UC_X86_REG_RSP, UC_X86_REG_RBP, UC_X86_REG_RSI, UC_X86_REG_RDI,
      UC_X86_REG_R8,  UC_X86_REG_R9,  UC_X86_REG_R10, UC_X86_REG_R11,
      UC_X86_REG_R12, UC_X86_REG_R13, UC_X86_REG_R14, UC_X86_REG_R15};

 private:
  uint64_t read_word(int name) const {
    uint64_t value;
    uc_reg_read(engine_.get(), name, &value);
    return value;
  }

  DecodedCode& code_;
  const std::unique_ptr<uc_engine, uc_err (*)(uc_engine*)> engine_;
  Context power_on_;
};

}  // namespace seqct
