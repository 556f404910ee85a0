#include "machine/testing/native.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace seqct {
namespace {

constexpr int kContextGpr[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                               REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                               REG_R12, REG_R13, REG_R14, REG_R15};
constexpr int kSecondsAllowed = 30;

// Of the child. A signal's context is the one place where all registers can be set and read.
Registers registers;
sigjmp_buf resume;

void switch_context(int signal, siginfo_t*, void* context) {
  greg_t* saved = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (signal == SIGUSR1) {
    for (int i = 0; i < 16; ++i) saved[kContextGpr[i]] = registers.general[i];
    std::memcpy(static_cast<ucontext_t*>(context)->uc_mcontext.fpregs->_xmm, &registers.vector,
                sizeof registers.vector);
    saved[REG_EFL] = registers.flags;
    saved[REG_RIP] = registers.pc;
    return;
  }
  for (int i = 0; i < 16; ++i) registers.general[i] = saved[kContextGpr[i]];
  registers.pc = signal == SIGTRAP ? saved[REG_RIP] - 1 : 0;
  siglongjmp(resume, 1);
}

uint8_t* host(Address address) { return reinterpret_cast<uint8_t*>(address); }

void prepare_child(const Program& program) {
  alarm(kSecondsAllowed);
  static uint8_t signal_stack[1 << 16];
  const stack_t stack{.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = switch_context;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (int signal : {SIGUSR1, SIGTRAP, SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
    sigaction(signal, &action, nullptr);
  }
  for (const Region& region : program.regions) {
    if (mmap(host(region.range.begin), region.range.size(), PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED) {
      _exit(1);
    }
  }
}

[[gnu::noinline]] void enter() {
  if (!sigsetjmp(resume, 0)) raise(SIGUSR1);
}

// Writes whether the run finished, the general registers and the memory to `out`.
void run_in_child(const Program& program, const Input& input, uint8_t* out) {
  for (const Region& region : program.regions) {
    if (region.writable) std::memset(host(region.range.begin), 0, region.range.size());
  }
  for (const Contents& each : program.contents) std::ranges::copy(each.bytes, host(each.address));
  registers = program.registers;
  for_each_slot(program.slots, input.bytes, [](const Slot& slot, auto bytes) {
    slot.in_register ? set_register(registers, slot, bytes)
                     : void(std::ranges::copy(bytes, host(slot.address)));
  });
  enter();
  *out++ = registers.pc == program.exit;
  std::memcpy(out, &registers.general, sizeof registers.general);
  out += sizeof registers.general;
  for (const Region& region : program.regions) {
    if (region.writable) out = std::copy_n(host(region.range.begin), region.range.size(), out);
  }
}

}  // namespace

FinalState final_state(const Machine& machine) {
  FinalState state{machine.registers().general};
  for (const Region& region : machine.program().regions) {
    if (!region.writable) continue;
    const Bytes bytes = machine.memory().read(region.range);
    state.memory.insert(state.memory.end(), bytes.begin(), bytes.end());
  }
  return state;
}

std::vector<std::optional<FinalState>> run_natively(const std::vector<NativeRun>& runs) {
  const Program& program = *runs.at(0).program;
  size_t size = 1 + sizeof registers.general;
  for (const Region& region : program.regions) size += region.writable ? region.range.size() : 0;
  const size_t total = size * runs.size();
  void* mapping = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<uint8_t> shared(static_cast<uint8_t*>(mapping),
                                        [=](uint8_t* bytes) { munmap(bytes, total); });
  const pid_t child = fork();
  if (child == 0) {
    prepare_child(program);
    for (size_t i = 0; i < runs.size(); ++i) {
      run_in_child(*runs[i].program, runs[i].input, shared.get() + i * size);
    }
    _exit(0);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error("the program could not run natively");
  }
  std::vector<std::optional<FinalState>> states(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    const uint8_t* record = shared.get() + i * size;
    if (!record[0]) continue;
    FinalState& state = states[i].emplace();
    std::memcpy(&state.general, record + 1, sizeof state.general);
    state.memory.assign(record + 1 + sizeof state.general, record + size);
  }
  return states;
}

}  // namespace seqct
