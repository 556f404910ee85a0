#include "machine/system_calls.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "machine/digest.h"

namespace seqct {
namespace {

constexpr Gpr kArguments[] = {kRdi, kRsi, kRdx, kR10, kR8, kR9};

// The registers beyond these hold whatever they held, which may be a secret.
int argument_count(const Machine& machine) {
  // clang-format off
  switch (machine.read(kRax)) {
    case SYS_getpid: case SYS_gettid: case SYS_getuid: case SYS_geteuid: case SYS_getgid:
    case SYS_getegid: case SYS_sched_yield: case SYS_fork: case SYS_vfork:
      return 0;
    case SYS_brk: case SYS_close: case SYS_uname: case SYS_set_tid_address: case SYS_time:
    case SYS_epoll_create1: case SYS_exit: case SYS_exit_group:
    case SYS_sysinfo:
      return 1;
    case SYS_open: case SYS_fstat: case SYS_stat: case SYS_access: case SYS_arch_prctl:
    case SYS_clock_gettime: case SYS_munmap: case SYS_mlock: case SYS_munlock: case SYS_kill:
    case SYS_set_robust_list: case SYS_getcwd: case SYS_ioctl: case SYS_fcntl: case SYS_nanosleep:
    case SYS_getrlimit: case SYS_eventfd2: case SYS_clone3: case SYS_sigaltstack:
    case SYS_gettimeofday:
      return 2;
    case SYS_read: case SYS_write: case SYS_writev: case SYS_mprotect: case SYS_madvise:
    case SYS_getrandom: case SYS_readlink: case SYS_openat: case SYS_tgkill: case SYS_poll:
    case SYS_sched_getaffinity: case SYS_lseek:
      return 3;
    case SYS_pread64: case SYS_newfstatat: case SYS_readlinkat: case SYS_rt_sigaction:
    case SYS_clock_nanosleep: case SYS_epoll_ctl: case SYS_epoll_wait: case SYS_epoll_pwait:
    case SYS_rt_sigprocmask: case SYS_prlimit64: case SYS_rseq: case SYS_mremap:
      return 4;
    case SYS_futex:
      return (machine.read(kRsi) & FUTEX_CMD_MASK) == FUTEX_WAKE ? 3 : 4;
    default:
      return std::size(kArguments);
  }
  // clang-format on
}

Range string_at(const Memory& memory, Address start) {
  Address end = start;
  while (end - start < PATH_MAX && memory.find(end) && memory.read_word(end++, 1)) continue;
  return {start, end};
}

}  // namespace

CallInputs inputs_of_call(const Machine& machine) {
  const Memory& memory = machine.memory();
  CallInputs inputs{set_of(kRax)};
  for (Gpr reg : std::span(kArguments).first(argument_count(machine))) {
    inputs.registers |= set_of(reg);
  }
  const uint64_t first = machine.read(kRdi), second = machine.read(kRsi);
  switch (machine.read(kRax)) {
    case SYS_writev: {
      const uint64_t count = std::min<uint64_t>(machine.read(kRdx), IOV_MAX);
      const Range list{second, second + count * sizeof(iovec)};
      if (memory.allows(list, false)) inputs.memory.push_back(list);
      break;
    }
    case SYS_open:
    case SYS_access:
    case SYS_stat:
    case SYS_readlink:
      inputs.memory.push_back(string_at(memory, first));
      break;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_readlinkat:
      inputs.memory.push_back(string_at(memory, second));
      break;
  }
  for_each_register(inputs.registers, [&](int reg) {
    inputs.digest = combine(inputs.digest, machine.read(static_cast<Gpr>(reg)));
  });
  for (Range range : inputs.memory) inputs.digest = digest_of(memory.read(range), inputs.digest);
  return inputs;
}

}  // namespace seqct
