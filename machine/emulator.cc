#include "machine/emulator.h"

#include <cstring>
#include <utility>

namespace seqct {
namespace {

// Unicorn's default of 1 GiB would let a long campaign's memory grow that far.
constexpr uint32_t kTranslationBufferSize = 32 << 20;

void require(uc_err error) {
  if (error != UC_ERR_OK) throw std::runtime_error(std::string("Unicorn: ") + uc_strerror(error));
}

uc_engine* open_engine() {
  uc_engine* engine;
  require(uc_open(UC_ARCH_X86, UC_MODE_64, &engine));
  require(uc_ctl_set_cpu_model(engine, UC_CPU_X86_BROADWELL));
  require(uc_ctl_set_tcg_buffer_size(engine, kTranslationBufferSize));
  // With no exit address, Unicorn has no translation to throw away after each run.
  require(uc_ctl_exits_enable(engine));
  return engine;
}

// Unicorn translates a whole block before any hook runs, and aborts the process on some invalid
// encodings, which a wrong path meets when it runs into data. So the linker puts the two functions
// below in front of its translator, which then reads a trap in place of an unsupported instruction,
// and a `nop` of the same length in place of one that the host carries out.
constexpr uint8_t kTrap = 0xcc, kNop = 0x90, kSizePrefix = 0x66, kPushFlags = 0x9c;
thread_local DecodedCode* running = nullptr;
thread_local Address block_start;
thread_local Bytes replacements;  // For the bytes from there on. 0: none.

void find_replacements(DecodedCode& code) {
  for (Address pc = block_start; pc - block_start < kPageSize;) {
    const Instruction* instruction = code.at(pc);
    if (!instruction || instruction->is_branch()) return;
    const bool unsupported = instruction->effect == Effect::kUnsupported;
    // `xgetbv` is never reached, since the machine jumps over it.
    if (unsupported || instruction->on_host || instruction->effect == Effect::kCpuid) {
      replacements.resize(pc - block_start);
      if (unsupported) return replacements.push_back(kTrap);
      replacements.resize(instruction->next() - 1 - block_start, kSizePrefix);
      replacements.push_back(kNop);
    }
    pc = instruction->next();
  }
}

thread_local uint8_t latest_byte;
thread_local bool drops_next_operation = false;
thread_local void* latest_state;

}  // namespace

// A translation block starts with its address.
extern "C" void __real_gen_intermediate_code_x86_64(void* cpu, Address* block, int length);
extern "C" void __wrap_gen_intermediate_code_x86_64(void* cpu, Address* block, int length) {
  block_start = *block;
  replacements.clear();
  if (running) find_replacements(*running);
  __real_gen_intermediate_code_x86_64(cpu, block, length);
}

extern "C" uint32_t __real_cpu_ldub_code_x86_64(void* state, Address address);
extern "C" uint32_t __wrap_cpu_ldub_code_x86_64(void* state, Address address) {
  const uint32_t byte = latest_byte = __real_cpu_ldub_code_x86_64(state, address);
  const Address offset = address - block_start;
  return offset < replacements.size() && replacements[offset] ? replacements[offset] : byte;
}

// Half of the calls in translated code serve kinds of hook that we do not have, so these two leave
// them out. One asks whether to stop, after each hook and each access. The other works out the
// flags before a hook, and the next operation stores them where only `pushf`'s own call looks.
extern "C" void helper_check_exit_request_x86_64(uc_engine* engine, uint32_t in_delay_slot);
extern "C" uint64_t helper_read_eflags_x86_64(void* state);
extern "C" void __real_tcg_gen_callN_x86_64(void*, void*, void*, int, void*);
extern "C" void __wrap_tcg_gen_callN_x86_64(void* translator, void* callee, void* result, int count,
                                            void* arguments) {
  if (callee == reinterpret_cast<void*>(helper_check_exit_request_x86_64)) return;
  drops_next_operation =
      callee == reinterpret_cast<void*>(helper_read_eflags_x86_64) && latest_byte != kPushFlags;
  if (!drops_next_operation)
    __real_tcg_gen_callN_x86_64(translator, callee, result, count, arguments);
}

extern "C" void __real_tcg_gen_op3_x86_64(void*, int, uintptr_t, uintptr_t, uintptr_t);
extern "C" void __wrap_tcg_gen_op3_x86_64(void* translator, int operation, uintptr_t a, uintptr_t b,
                                          uintptr_t c) {
  if (!std::exchange(drops_next_operation, false))
    __real_tcg_gen_op3_x86_64(translator, operation, a, b, c);
}

// Unicorn sends every store down the slow path that looks for translations of the page. A page that
// is not executable has none.
extern "C" void tlb_set_dirty_x86_64(void* cpu, Address address);
extern "C" void __real_tlb_set_page_with_attrs_x86_64(void*, Address, Address, uint32_t, int, int,
                                                      uint64_t);
extern "C" void __wrap_tlb_set_page_with_attrs_x86_64(void* cpu, Address address, Address physical,
                                                      uint32_t attributes, int permissions,
                                                      int mode, uint64_t size) {
  __real_tlb_set_page_with_attrs_x86_64(cpu, address, physical, attributes, permissions, mode,
                                        size);
  if (running && !running->is_executable(address)) tlb_set_dirty_x86_64(cpu, address);
}

// This one tells where Unicorn keeps the state of the processor.
extern "C" void __real_update_mxcsr_status_x86_64(void* state);
extern "C" void __wrap_update_mxcsr_status_x86_64(void* state) {
  __real_update_mxcsr_status_x86_64(latest_state = state);
}

// Unicorn divides the least number by -1 on the host, which kills the process. A divisor of 0
// raises the exception that the program should get. Its state begins with the general registers.
template <typename Half>
static uint64_t safe_divisor(const uint64_t* general, uint64_t divisor) {
  const bool overflows = Half(general[kRdx]) == std::numeric_limits<Half>::min() &&
                         !Half(general[kRax]) && Half(divisor) == -1;
  return overflows ? 0 : divisor;
}

extern "C" void __real_helper_idivw_AX_x86_64(uint64_t* state, uint64_t divisor);
extern "C" void __wrap_helper_idivw_AX_x86_64(uint64_t* state, uint64_t divisor) {
  __real_helper_idivw_AX_x86_64(state, safe_divisor<int16_t>(state, divisor));
}

extern "C" void __real_helper_idivl_EAX_x86_64(uint64_t* state, uint64_t divisor);
extern "C" void __wrap_helper_idivl_EAX_x86_64(uint64_t* state, uint64_t divisor) {
  __real_helper_idivl_EAX_x86_64(state, safe_divisor<int32_t>(state, divisor));
}

// Unicorn's state has room for AVX-512, which it never uses but saves in every context. Its SSE
// instructions spoil all but the first 16 bytes of a register, so the rest is kept further on.
struct Emulator::Vectors {
  static constexpr size_t kUpperSize = sizeof(RegisterValue) - kXmmSize;

  struct {
    std::array<uint8_t, kXmmSize> bytes;
    std::array<uint8_t, kUpperSize> spoilt;
  } low[16];
  std::array<RegisterValue, 16> high;
  std::array<uint8_t, 128> temporaries;
  std::array<std::array<uint8_t, kUpperSize>, 16> upper;
  std::array<uint64_t, 8> masks;

  uint8_t* at(uint8_t reg, size_t offset) {
    if (reg >= kFirstHighVector) return &high[reg - kFirstHighVector][offset];
    return offset < kXmmSize ? &low[reg - kFirstVector].bytes[offset]
                             : &upper[reg - kFirstVector][offset - kXmmSize];
  }
  // In the order of Registers::wide.
  std::array<std::span<uint8_t>, 3> wide_parts() {
    const auto bytes = [](auto& part) {
      return std::span(reinterpret_cast<uint8_t*>(&part), sizeof part);
    };
    return {bytes(upper), bytes(high), bytes(masks)};
  }
};

void Emulator::find_registers() {
  constexpr size_t kSearched = 2048;
  constexpr std::array<uint64_t, 2> kPattern = {0x0123'4567'89ab'cdef, 0x1357'9bdf'0246'8ace};
  set_mxcsr(0);
  general_ = static_cast<uint64_t*>(latest_state);
  require(uc_reg_write(engine_.get(), UC_X86_REG_XMM0, kPattern.data()));
  require(uc_reg_write(engine_.get(), UC_X86_REG_R15, kPattern.data()));
  vectors_ = static_cast<Vectors*>(memmem(general_, kSearched, kPattern.data(), sizeof kPattern));
  if (!vectors_ || general_[kR15] != kPattern[0])
    throw std::runtime_error("Unicorn keeps its registers elsewhere than version 2.1.4");
}

Emulator::Emulator(DecodedCode& code, uc_cb_hookcode_t hook, void* data)
    : code_(code), engine_(open_engine(), uc_close), power_on_(new_context()) {
  // Addresses are computed from the operands and not by memory hooks, which are several times
  // slower and come too late for a driver to act before the access.
  uc_hook handle;
  require(
      uc_hook_add(engine_.get(), &handle, UC_HOOK_CODE, reinterpret_cast<void*>(hook), data, 1, 0));
  find_registers();
  set_registers({});
  const uint16_t x87_tags = 0xffff;
  require(uc_reg_write(engine_.get(), UC_X86_REG_FPTAG, &x87_tags));
  save(power_on_);
}

void Emulator::map(const Memory::Area& area) {
  const int permissions =
      UC_PROT_READ | (area.writable ? UC_PROT_WRITE : 0) | (area.executable ? UC_PROT_EXEC : 0);
  require(uc_mem_map_ptr(engine_.get(), area.range.begin, area.range.size(), permissions,
                         area.bytes.data()));
}

void Emulator::unmap(Range range) {
  require(uc_mem_unmap(engine_.get(), range.begin, range.size()));
}

void Emulator::discard_translations(Range range) {
  require(uc_ctl_remove_cache(engine_.get(), range.begin, range.end));
}

void Emulator::run(Address pc) {
  // Unicorn starts from the flags register, which a context saved in a hook has yet to work out.
  set_flags(flags());
  DecodedCode* const outer = std::exchange(running, &code_);
  uc_emu_start(engine_.get(), pc, 0, 0, 0);
  running = outer;
}

void Emulator::leave_hook() { helper_check_exit_request_x86_64(engine_.get(), 0); }

Registers Emulator::registers() const {
  Registers registers{.flags = flags(),
                      .mxcsr = mxcsr(),
                      .x87_control = static_cast<uint16_t>(read_word(UC_X86_REG_FPCW))};
  std::copy_n(general_, registers.general.size(), registers.general.begin());
  for (size_t i = 0; auto& value : registers.vector)
    std::memcpy(&value, &vectors_->low[i++], kXmmSize);
  static constexpr decltype(Vectors::high) kZeros{};
  const auto is_zero = [](std::span<uint8_t> part) {
    return !std::memcmp(part.data(), &kZeros, part.size());
  };
  if (std::ranges::all_of(vectors_->wide_parts(), is_zero)) return registers;
  for (std::span part : vectors_->wide_parts())
    registers.wide.insert(registers.wide.end(), part.begin(), part.end());
  while (!registers.wide.back()) registers.wide.pop_back();
  return registers;
}

void Emulator::copy_value(uint8_t reg, RegisterValue& value) const {
  if (reg < kFirstVector || reg >= kFirstMask) {
    std::memcpy(&value, reg < kFirstVector ? &general_[reg] : &vectors_->masks[reg - kFirstMask],
                8);
  } else if (reg >= kFirstHighVector) {
    value = vectors_->high[reg - kFirstHighVector];
  } else if (reg < kCarryFlag) {
    std::memcpy(&value[0], &vectors_->low[reg - kFirstVector], kXmmSize);
    std::memcpy(&value[kXmmSize], &vectors_->upper[reg - kFirstVector], Vectors::kUpperSize);
  }
}

void Emulator::set_value(uint8_t reg, const RegisterValue& value, size_t size) {
  if (reg < kFirstVector || reg >= kFirstMask) {
    std::memcpy(reg < kFirstVector ? &general_[reg] : &vectors_->masks[reg - kFirstMask], &value,
                8);
    return;
  }
  for (size_t offset = 0; offset < size; offset += kXmmSize) {
    std::memcpy(vectors_->at(reg, offset), &value[offset], kXmmSize);
  }
}

void Emulator::clear_beyond(uint8_t reg, size_t size) {
  for (; size < sizeof(RegisterValue); size += kXmmSize)
    std::memset(vectors_->at(reg, size), 0, kXmmSize);
}

std::array<uint8_t, 10> Emulator::x87_value(int index) const {
  alignas(8) std::array<uint8_t, 10> value{};
  uc_reg_read(engine_.get(), UC_X86_REG_ST0 + index, value.data());
  return value;
}

void Emulator::set_register(size_t number, const Registers& from) {
  if (number < kFirstVector) {
    general_[number] = from.general[number];
  } else if (number < kCarryFlag) {
    std::memcpy(vectors_->at(number, 0), &from.vector[number - kFirstVector], kXmmSize);
  } else {
    set_flags(from.flags);
  }
}

void Emulator::set_registers(const Registers& registers) {
  for (size_t number = 0; number <= kCarryFlag; ++number) set_register(number, registers);
  set_mxcsr(registers.mxcsr);
  uc_reg_write(engine_.get(), UC_X86_REG_FPCW, &registers.x87_control);
  std::span rest = registers.wide;
  for (std::span part : vectors_->wide_parts()) {
    const size_t size = std::min(part.size(), rest.size());
    std::fill(std::copy_n(rest.begin(), size, part.begin()), part.end(), 0);
    rest = rest.subspan(size);
  }
}

Emulator::Context Emulator::new_context() const {
  uc_context* context;
  require(uc_context_alloc(engine_.get(), &context));
  return {context, uc_context_free};
}

}  // namespace seqct
