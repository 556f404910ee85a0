#include "machine/linux.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include <filesystem>

#include "machine/validation.h"

namespace seqct {
namespace {

using enum Ending::Kind;

// Libraries lie apart from anonymous mappings, which are handed out from one zeroed region.
constexpr Address kLibraryArea = 0x7e00'0000'0000;
// Runtimes reserve far more address space than they use. It gets memory only when they ask again.
constexpr Range kReservedArea{0x6200'0000'0000, 0x6f00'0000'0000};
constexpr uint64_t kLeastReservation = 1 << 20, kMostReplaced = 16 << 20;
// Stands for an `epoll` or an `eventfd`, on which nothing ever happens.
constexpr int kIdleDescriptor = 1001;
constexpr int kFirstDescriptor = 3, kMostDescriptors = 1000;
// /dev/urandom always gets this one, so that it stays open from start-up into every run.
constexpr int kRandomDescriptor = kMostDescriptors;
constexpr size_t kLongestOutput = 2048;

// Throws std::out_of_range, which becomes EFAULT.
void copy_out(Machine& machine, Address address, std::span<const uint8_t> bytes) {
  if (!machine.memory().allows({address, address + bytes.size()}, true)) {
    throw std::out_of_range("bad buffer");
  }
  machine.give(address, bytes);
}

template <typename T>
int64_t store(Machine& machine, Address address, const T& value) {
  copy_out(machine, address, {reinterpret_cast<const uint8_t*>(&value), sizeof value});
  return 0;
}

Region region_of(Address address, uint64_t size, int protection) {
  return {{address, address + size}, bool(protection & PROT_WRITE), bool(protection & PROT_EXEC)};
}

int64_t out_of_memory(Machine& machine) {
  machine.finish(kFault, "the program ran out of simulated memory");
  return -ENOMEM;
}

// Whether the program stays valid with one more mapping, which may cut an area in three, and with
// the page that start-up adds.
bool has_room(const Memory& memory, uint64_t size) {
  for (const Region& area : memory.areas()) size += area.range.size();
  return memory.areas().size() + 5 <= kMostRegions && size + kPageSize <= kMostMappedBytes;
}

int64_t protect(Machine& machine, Address address, uint64_t size, int protection) {
  if (address % kPageSize) return -EINVAL;
  if (size == 0) return 0;
  const Range reserved{kReservedArea.begin, kReservedArea.begin + machine.heap().reserved};
  const bool is_reserved = reserved.contains(address) && size <= reserved.end - address &&
                           is_whole_user_pages({address, address + size});
  if (!is_reserved && !machine.memory().allows({address, address + size}, false)) return -ENOMEM;
  if (protection == PROT_NONE) return 0;
  if (!has_room(machine.memory(), is_reserved ? size : 0)) return out_of_memory(machine);
  if (is_reserved) machine.add(region_of(address, size, protection));
  // Nothing is taken away: the heap's pages are mapped before the program asks for them.
  machine.permit(region_of(address, size, protection));
  return 0;
}

int64_t reserve(Machine& machine, uint64_t size) {
  uint64_t& used = machine.heap().reserved;
  if (used > kReservedArea.size() || size > kReservedArea.size() - used) return -ENOMEM;
  return kReservedArea.begin + (used += size) - size;
}

// Anonymous memory in place of the program's own, or of a reservation.
int64_t map_again(Machine& machine, Range range, int protection) {
  if (!is_whole_user_pages(range)) return -EINVAL;
  std::vector<Range> stale;
  for (const Region& area : machine.memory().areas()) {
    if (!area.range.overlaps(range) || protection == PROT_NONE) continue;
    stale.push_back({std::max(area.range.begin, range.begin), std::min(area.range.end, range.end)});
    if (!area.writable || stale.back().size() > kMostReplaced) {
      machine.finish(kUnsupported, "mmap at a fixed address");
      return -EINVAL;
    }
  }
  if (const int64_t error = protect(machine, range.begin, range.size(), protection)) {
    machine.finish(kUnsupported, "mmap at a fixed address");
    return error;
  }
  for (Range part : stale) machine.give(part.begin, Bytes(part.size()));
  return range.begin;
}

int64_t move_break(Range& free, Address address) {
  // The break only rises, so memory that it hands out is always zero.
  if (free.contains(address)) free.begin = address;
  return free.begin;
}

int64_t get_random(Machine& machine, Range buffer, bool for_secrets) {
  if (!machine.memory().allows(buffer, true)) return -EFAULT;
  machine.give_random(buffer, for_secrets);
  return buffer.size();
}

// Cut off at PATH_MAX, where it names no file.
std::string string_at(const Machine& machine, Address address) {
  std::string text;
  while (const char letter = machine.memory().read_word(address++, 1)) {
    if ((text += letter).size() >= PATH_MAX) break;
  }
  return text;
}

bool is_random_device(const std::string& path) {
  return path == "/dev/urandom" || path == "/dev/random";
}

int64_t store_status(Machine& machine, Address buffer, mode_t type,
                     const Files::File* file = nullptr) {
  struct stat status{};
  status.st_mode = type | 0555;
  status.st_blksize = kPageSize;
  if (file) {
    status.st_size = file->bytes.size();
    status.st_dev = 1;
    status.st_ino = file->number;  // The loader takes two files with one inode for one library.
  }
  return store(machine, buffer, status);
}

// Every descriptor is ready.
int64_t poll(Machine& machine, Address list, uint64_t count) {
  if (count > kMostDescriptors) return -EINVAL;
  int64_t ready = 0;
  for (; count--; list += sizeof(pollfd)) {
    const short events = machine.memory().read_word(list + offsetof(pollfd, events), 2);
    store(machine, list + offsetof(pollfd, revents), events);
    ready += events != 0;
  }
  return ready;
}

int64_t store_text(Machine& machine, Range buffer, std::string_view text) {
  text = text.substr(0, buffer.size());
  copy_out(machine, buffer.begin, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
  return text.size();
}

}  // namespace

void Linux::call(Machine& machine) {
  try {
    machine.write(kRax, dispatch(machine));
  } catch (const std::out_of_range&) {
    machine.write(kRax, -EFAULT);
  }
}

// The calls that make, stop and wake threads. Empty for any other.
std::optional<int64_t> Linux::dispatch_waiting(Machine& machine) {
  const uint64_t a = machine.read(kRdi), b = machine.read(kRsi), c = machine.read(kRdx),
                 d = machine.read(kR10);
  switch (machine.read(kRax)) {
    case SYS_clone:
      if (!starting_ || !(a & CLONE_THREAD)) return std::nullopt;
      return threads_.clone(machine, a, b, c, d, machine.read(kR8));
    case SYS_clone3:
      return -ENOSYS;  // The C library then tries `clone`.
    case SYS_futex:
      return threads_.futex(machine, a, b, c, d);
    case SYS_sched_yield:
      return threads_.yield(machine);
    case SYS_nanosleep:
      return threads_.sleep(machine, nanoseconds_at(machine.memory(), a));
    case SYS_clock_nanosleep: {
      const uint64_t time = nanoseconds_at(machine.memory(), c);
      return threads_.sleep(machine,
                            time - (b & TIMER_ABSTIME ? std::min(time, machine.clock()) : 0));
    }
    case SYS_epoll_wait:
    case SYS_epoll_pwait: {
      const int milliseconds = d;
      return threads_.sleep(
          machine, milliseconds < 0 ? kNever : milliseconds * (kNanosecondsPerSecond / 1000));
    }
    case SYS_exit:
      return threads_.exit(machine) ? std::optional(0) : std::nullopt;
    default:
      return std::nullopt;
  }
}

int64_t Linux::dispatch(Machine& machine) {
  if (const std::optional<int64_t> result = dispatch_waiting(machine)) return *result;
  const uint64_t number = machine.read(kRax);
  const uint64_t a = machine.read(kRdi), b = machine.read(kRsi), c = machine.read(kRdx),
                 d = machine.read(kR10);
  switch (number) {
    case SYS_brk:
      return move_break(machine.heap().brk, a);
    case SYS_mmap:
      return map(machine, a, page_after(b), c, d, machine.read(kR8), machine.read(kR9));
    case SYS_mprotect:
      return protect(machine, a, page_after(b), c);
    case SYS_openat:
      return open(machine, b, c);
    case SYS_open:
      return open(machine, a, b);
    case SYS_read:
      return read(machine, a, {b, b + c}, std::nullopt);
    case SYS_pread64:
      return read(machine, a, {b, b + c}, d);
    case SYS_fstat:
      return stat(machine, a, b);
    case SYS_newfstatat:
      return machine.memory().read_word(b, 1) ? stat_path(machine, b, c) : stat(machine, a, c);
    case SYS_stat:
      return stat_path(machine, a, b);
    case SYS_access:
      return files_.find(string_at(machine, a)) ? 0 : -ENOENT;
    case SYS_readlink:
      return read_link(machine, a, {b, b + c});
    case SYS_readlinkat:
      return read_link(machine, b, {c, c + d});
    case SYS_getcwd: {
      std::error_code error;
      const std::string path =
          (starting_ ? std::filesystem::current_path(error).string() : "/") + '\0';
      return path.size() > b ? -ERANGE : store_text(machine, {a, a + b}, path);
    }
    case SYS_poll:
      return poll(machine, a, b);
    case SYS_close:
      open_files_.erase(a);
      return 0;
    case SYS_write:
      return print(machine.memory(), {b, b + c});
    case SYS_writev:
      return print_all(machine.memory(), b, c);
    case SYS_getrandom:
      return get_random(machine, {a, a + b}, !(c & GRND_INSECURE));
    case SYS_arch_prctl:
      if (a != ARCH_SET_FS) return -EINVAL;
      machine.set_thread_base(b);
      return 0;
    case SYS_uname:
      return store(machine, a, utsname{"Linux", "seqct", "6.1.0", "1", "x86_64"});
    case SYS_clock_gettime:
      return store(machine, b,
                   std::array{machine.clock() / kNanosecondsPerSecond,
                              machine.clock() % kNanosecondsPerSecond});
    case SYS_gettid:
      return machine.thread();
    case SYS_epoll_create1:
    case SYS_eventfd2:
      return kIdleDescriptor;
    case SYS_prctl:
      return -EINVAL;
    case SYS_getpid:
    case SYS_set_tid_address:
      return 1;
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
    case SYS_time:
    case SYS_munmap:
    case SYS_madvise:
    case SYS_mlock:
    case SYS_munlock:
    case SYS_epoll_ctl:
    case SYS_sigaltstack:
    case SYS_fcntl:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
      return 0;
    case SYS_ioctl:
      return -ENOTTY;
    case SYS_mremap:
    case SYS_getrlimit:
    case SYS_statx:
    case SYS_prlimit64:
    case SYS_rseq:
    case SYS_set_robust_list:
    case SYS_sysinfo:
    case SYS_sched_getaffinity:
      return -ENOSYS;  // The C library does without these.
    case SYS_exit:
    case SYS_exit_group:
      machine.finish(kFault, std::string(kExited) + " with status " + std::to_string(a & 0xff));
      return 0;
    case SYS_tgkill:
      if (c == SIGURG) return 0;  // Go asks a thread to give way, which it will when it waits.
      [[fallthrough]];
    case SYS_kill:
      machine.finish(kFault, "the program aborted");
      return 0;
    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
      machine.finish(kUnsupported, "fork or thread creation");
      return 0;
    default:
      // An error code could send the program down a path that skips the code under test.
      machine.finish(kUnsupported, "system call " + std::to_string(number));
      return 0;
  }
}

int64_t Linux::map(Machine& machine, Address address, uint64_t size, int protection, int flags,
                   int descriptor, uint64_t offset) {
  const bool anonymous = flags & MAP_ANONYMOUS;
  if (size == 0) return -EINVAL;
  if (anonymous && flags & MAP_FIXED && (!starting_ || protection == PROT_NONE))
    return map_again(machine, {address, address + size}, protection);
  if (anonymous && !(flags & MAP_FIXED)) {
    if (protection == PROT_NONE && size >= kLeastReservation) return reserve(machine, size);
    Range& free = machine.heap().mappings;
    if (size > free.size()) return out_of_memory(machine);
    const int64_t error =
        protection & PROT_EXEC ? protect(machine, free.begin, size, protection) : 0;
    return error ? error : (free.begin += size) - size;
  }
  if (!starting_ || size > kLibrarySpacing || address % kPageSize) {
    machine.finish(kUnsupported, "mmap of a file");
    return -EINVAL;
  }
  if (flags & MAP_FIXED && !is_whole_user_pages({address, address + size})) return -ENOMEM;
  if (!has_room(machine.memory(), size)) return out_of_memory(machine);
  std::span<const uint8_t> bytes;
  if (!anonymous) {
    const auto open = open_files_.find(descriptor);
    if (open == open_files_.end()) return -EBADF;
    const auto& [path, contents, number] = *open->second.file;
    if (open->second.file->is_elf()) {
      if (!(flags & MAP_FIXED)) address = kLibraryArea + load_addresses_.size() * kLibrarySpacing;
      load_addresses_.emplace(path, address);
    } else if (!(flags & MAP_FIXED)) {
      address = kLibraryArea - number * kLibrarySpacing;
    }
    bytes = std::span(contents).subspan(std::min<size_t>(offset, contents.size()));
    bytes = bytes.first(std::min<size_t>(size, bytes.size()));
  }
  machine.map(region_of(address, size, protection), bytes);
  return address;
}

int64_t Linux::open(Machine& machine, Address path, int flags) {
  const std::string name = string_at(machine, path);
  if (is_random_device(name)) return kRandomDescriptor;
  if (!starting_) {
    // As for an unknown call: an error could skip the code under test.
    machine.finish(kUnsupported, "opening a file");
    return -ENOENT;
  }
  if ((flags & O_ACCMODE) != O_RDONLY) return -EROFS;
  const Files::File* file = files_.find(name);
  if (!file) return -ENOENT;
  int descriptor = kFirstDescriptor;
  while (open_files_.contains(descriptor)) ++descriptor;
  if (descriptor == kMostDescriptors) return -EMFILE;
  open_files_[descriptor] = {file};
  return descriptor;
}

int64_t Linux::read(Machine& machine, int descriptor, Range buffer,
                    std::optional<size_t> position) {
  if (descriptor == kRandomDescriptor) return get_random(machine, buffer, true);
  const auto open = open_files_.find(descriptor);
  if (open == open_files_.end()) return descriptor == 0 ? 0 : -EBADF;
  const Bytes& contents = open->second.file->bytes;
  const size_t start = std::min(position.value_or(open->second.position), contents.size());
  const size_t size = std::min<size_t>(buffer.size(), contents.size() - start);
  copy_out(machine, buffer.begin, std::span(contents).subspan(start, size));
  if (!position) open->second.position += size;
  return size;
}

int64_t Linux::stat(Machine& machine, int descriptor, Address buffer) {
  const auto open = open_files_.find(descriptor);
  if (open != open_files_.end()) return store_status(machine, buffer, S_IFREG, open->second.file);
  return store_status(machine, buffer, descriptor == kRandomDescriptor ? S_IFCHR : S_IFIFO);
}

int64_t Linux::stat_path(Machine& machine, Address path, Address buffer) {
  const std::string name = string_at(machine, path);
  if (is_random_device(name)) return store_status(machine, buffer, S_IFCHR);
  if (files_.is_folder(name)) return store_status(machine, buffer, S_IFDIR);
  const Files::File* file = files_.find(name);
  return file ? store_status(machine, buffer, S_IFREG, file) : -ENOENT;
}

// The loader asks this for $ORIGIN.
int64_t Linux::read_link(Machine& machine, Address path, Range buffer) {
  const std::string& executable = files_.host().executable;
  if (executable.empty() || string_at(machine, path) != "/proc/self/exe") return -ENOENT;
  return store_text(machine, buffer, executable);
}

int64_t Linux::print(const Memory& memory, Range buffer) {
  if (starting_ && memory.allows(buffer, false)) {
    const Bytes end =
        memory.read({buffer.end - std::min(buffer.size(), kLongestOutput), buffer.end});
    output_.append(end.begin(), end.end());
    output_.erase(0, output_.size() - std::min(output_.size(), kLongestOutput));
  }
  return buffer.size();
}

int64_t Linux::print_all(const Memory& memory, Address vectors, uint64_t count) {
  if (count > IOV_MAX) return -EINVAL;
  uint64_t total = 0;
  for (; count--; vectors += sizeof(iovec)) {
    const Address begin = memory.read_word(vectors + offsetof(iovec, iov_base), 8);
    total +=
        print(memory, {begin, begin + memory.read_word(vectors + offsetof(iovec, iov_len), 8)});
  }
  return total;
}

}  // namespace seqct
