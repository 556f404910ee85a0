#include "machine/emulator.h"

#include <numeric>
#include <utility>

namespace seqct {
namespace {

constexpr auto kRegisterNames = [] {
  std::array<int, kCarryFlag + 1> names{};
  std::ranges::copy(Emulator::kGeneral, names.begin());
  std::iota(&names[kFirstVector], &names[kCarryFlag], int{UC_X86_REG_XMM0});
  names[kCarryFlag] = UC_X86_REG_RFLAGS;
  return names;
}();

auto* place_of(auto& registers, size_t number) {
  return number < kFirstVector ? &registers.general[number]
         : number < kCarryFlag ? registers.vector[number - kFirstVector].data()
                               : &registers.flags;
}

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
// below in front of its translator, which then reads a trap in place of an unsupported instruction.
constexpr uint8_t kTrap = 0xcc;
thread_local DecodedCode* running = nullptr;
thread_local std::optional<Address> trap_address;

std::optional<Address> unsupported_in_block(DecodedCode& code, Address start) {
  for (Address pc = start; pc - start < kPageSize;) {
    const Instruction* instruction = code.at(pc);
    if (!instruction || instruction->is_branch()) break;
    if (instruction->effect == Effect::kUnsupported) return pc;
    pc = instruction->next();
  }
  return std::nullopt;
}

}  // namespace

// A translation block starts with its address.
extern "C" void __real_gen_intermediate_code_x86_64(void* cpu, Address* block, int length);
extern "C" void __wrap_gen_intermediate_code_x86_64(void* cpu, Address* block, int length) {
  trap_address = running ? unsupported_in_block(*running, *block) : std::nullopt;
  __real_gen_intermediate_code_x86_64(cpu, block, length);
}

extern "C" uint32_t __real_cpu_ldub_code_x86_64(void* state, Address address);
extern "C" uint32_t __wrap_cpu_ldub_code_x86_64(void* state, Address address) {
  const uint32_t byte = __real_cpu_ldub_code_x86_64(state, address);
  return address == trap_address ? kTrap : byte;
}

Emulator::Emulator(DecodedCode& code, uc_cb_hookcode_t hook, void* data)
    : code_(code), engine_(open_engine(), uc_close), power_on_(new_context()) {
  // Addresses are computed from the operands and not by memory hooks, which are several times
  // slower and come too late for a driver to act before the access.
  uc_hook handle;
  require(
      uc_hook_add(engine_.get(), &handle, UC_HOOK_CODE, reinterpret_cast<void*>(hook), data, 1, 0));
  const uint32_t mxcsr = 0x1f80;
  const uint16_t x87_control = 0x37f, x87_tags = 0xffff;
  require(uc_reg_write(engine_.get(), UC_X86_REG_MXCSR, &mxcsr));
  require(uc_reg_write(engine_.get(), UC_X86_REG_FPCW, &x87_control));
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
  DecodedCode* const outer = std::exchange(running, &code_);
  uc_emu_start(engine_.get(), pc, 0, 0, 0);
  running = outer;
}

Registers Emulator::registers() const {
  Registers registers;
  std::array<void*, kRegisterNames.size()> places;
  for (size_t i = 0; i < places.size(); ++i) places[i] = place_of(registers, i);
  uc_reg_read_batch(engine_.get(), kRegisterNames.data(), places.data(), places.size());
  return registers;
}

RegisterValue Emulator::value_of(size_t number) const {
  alignas(8) RegisterValue value{};
  uc_reg_read(engine_.get(), kRegisterNames.at(number), value.data());
  return value;
}

std::array<uint8_t, 10> Emulator::x87_value(int index) const {
  alignas(8) std::array<uint8_t, 10> value{};
  uc_reg_read(engine_.get(), UC_X86_REG_ST0 + index, value.data());
  return value;
}

void Emulator::set_register(size_t number, const Registers& from) {
  uc_reg_write(engine_.get(), kRegisterNames.at(number), place_of(from, number));
}

void Emulator::set_registers(const Registers& registers) {
  for (size_t number = 0; number < kRegisterNames.size(); ++number) set_register(number, registers);
}

Emulator::Context Emulator::new_context() const {
  uc_context* context;
  require(uc_context_alloc(engine_.get(), &context));
  return {context, uc_context_free};
}

}  // namespace seqct
