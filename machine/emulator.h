// Unicorn as the Machine uses it. All that we assume about Unicorn 2.1.4 is in this class, and in
// the lists of support.cc.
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
  // For the hook. Both take effect before the instruction does, if it ends with `leave_hook`.
  void stop() { uc_emu_stop(engine_.get()); }
  void jump(Address pc) { uc_reg_write(engine_.get(), UC_X86_REG_RIP, &pc); }

  // Does not return after either of those, and runs no destructors.
  void leave_hook();

  Address pc() const { return read_word(UC_X86_REG_RIP); }
  uint64_t read(Gpr reg) const { return general_[reg]; }
  void write(Gpr reg, uint64_t value) { general_[reg] = value; }
  void set_thread_base(Address base) { uc_reg_write(engine_.get(), UC_X86_REG_FS_BASE, &base); }
  // These leave out the pc and the thread base. Registers are numbered as in Slot.
  Registers registers() const;

  std::array<uint8_t, 10> x87_value(int index) const;
  void set_register(size_t number, const Registers& from);
  void set_registers(const Registers& registers);

  // Of a general, vector or mask register, numbered as in Slice.
  RegisterValue value_of(uint8_t reg) const {
    RegisterValue value{};
    copy_value(reg, value);
    return value;
  }
  void copy_value(uint8_t reg, RegisterValue& value) const;
  // Sets the first `size` bytes of a vector register, which are 16, 32 or 64, or all of another.
  void set_value(uint8_t reg, const RegisterValue& value, size_t size);
  void clear_beyond(uint8_t reg, size_t size);
  uint64_t flags() const { return read_word(UC_X86_REG_RFLAGS); }
  // From the hook this lasts only if a `jump` follows: translated code may assume the old ones.
  void set_flags(uint64_t flags) { uc_reg_write(engine_.get(), UC_X86_REG_RFLAGS, &flags); }
  uint32_t mxcsr() const { return read_word(UC_X86_REG_MXCSR); }
  void set_mxcsr(uint32_t value) { uc_reg_write(engine_.get(), UC_X86_REG_MXCSR, &value); }

  Context new_context() const;
  void save(Context& context) const { uc_context_save(engine_.get(), context.get()); }
  void restore(const Context& context) { uc_context_restore(engine_.get(), context.get()); }
  // To the state in which Linux starts a process.
  void reset() { restore(power_on_); }

 private:
  struct Vectors;

  void find_registers();
  uint64_t read_word(int name) const {
    uint64_t value = 0;
    uc_reg_read(engine_.get(), name, &value);
    return value;
  }

  DecodedCode& code_;
  const std::unique_ptr<uc_engine, uc_err (*)(uc_engine*)> engine_;
  Context power_on_;
  // These point into Unicorn's state.
  uint64_t* general_;
  Vectors* vectors_;
};

}  // namespace seqct
