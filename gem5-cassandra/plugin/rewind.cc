#include "gem5-cassandra/plugin/rewind.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "machine/types.h"

namespace seqct {
namespace {

// It lies in a mapping of its own, which is never rewound.
struct Journal {
  static constexpr size_t kMostRanges = 4096, kMostPages = 1 << 20;

  void* program_break;
  size_t range_count, page_count;
  Range ranges[kMostRanges];
  Address pages[kMostPages];
  uint8_t contents[kMostPages][kPageSize];
};

Journal* journal;

void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

void save_page(Address page) {
  if (journal->page_count == Journal::kMostPages) std::abort();
  std::memcpy(journal->contents[journal->page_count], pointer_to(page), kPageSize);
  journal->pages[journal->page_count++] = page;
}

void on_fault(int, siginfo_t* info, void*) {
  const Address page = page_of(reinterpret_cast<Address>(info->si_addr));
  for (size_t i = 0; i < journal->range_count; ++i) {
    if (!journal->ranges[i].contains(page)) continue;
    save_page(page);
    if (mprotect(pointer_to(page), kPageSize, PROT_READ | PROT_WRITE) == 0) return;
  }
  std::signal(SIGSEGV, SIG_DFL);  // A real fault, which now happens again.
}

std::vector<Range> writable_ranges() {
  std::vector<Range> ranges;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-p ") == line.npos || line.ends_with("[stack]")) continue;
    ranges.push_back({std::stoull(line, nullptr, 16),
                      std::stoull(line.substr(line.find('-') + 1), nullptr, 16)});
  }
  return ranges;
}

// gem5's start leaves free holes all over the heap, and each one that a case used would be another
// page to rewind.
void use_up_holes() {
  constexpr size_t kLargestHole = 64 << 10, kLargestCached = 1 << 10, kCachedOfEachSize = 8;
  constexpr size_t kGranule = 16;
  const auto take = [](size_t size) {
    void* volatile block = malloc(size);
    return static_cast<char*>(block);
  };
  for (size_t size = kGranule; size <= kLargestCached; size += kGranule) {
    for (size_t i = 0; i < kCachedOfEachSize; ++i) take(size);
  }
  // The allocator turns to the end of the heap only when no hole fits.
  const char* end = static_cast<char*>(sbrk(0)) - mallinfo2().keepcost;
  for (size_t size = kLargestHole; size >= kGranule; size /= 2) {
    while (take(size) < end) {
    }
  }
}

}  // namespace

bool can_rewind() {
  // gem5 links tcmalloc if that is installed, and tcmalloc ignores `mallopt`.
  Dl_info allocator, libc;
  return dladdr(dlsym(RTLD_DEFAULT, "malloc"), &allocator) &&
         dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc) &&
         allocator.dli_fbase == libc.dli_fbase && strverscmp(gnu_get_libc_version(), "2.41") < 0;
}

void remember_memory() {
  // The heap may then only grow at its end, which is easy to undo.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  use_up_holes();
  // Room for what a case allocates, so that it seldom has to.
  void* volatile room = malloc(8 << 20);
  free(room);
  {
    const std::vector<Range> ranges = writable_ranges();
    journal = static_cast<Journal*>(mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (journal == MAP_FAILED || ranges.size() > Journal::kMostRanges) throw std::bad_alloc();
    std::ranges::copy(ranges, journal->ranges);
    journal->range_count = ranges.size();
  }
  journal->program_break = sbrk(0);
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);

  // The kernel writes to the thread's control block, and cannot be caught doing so.
  const Address thread = page_of(reinterpret_cast<Address>(__builtin_thread_pointer()));
  const Range exempt{thread, thread + 2 * kPageSize};
  const auto protect = [](Address begin, Address end) {
    if (begin < end && mprotect(pointer_to(begin), end - begin, PROT_READ) != 0) std::abort();
  };
  for (size_t i = 0; i < journal->range_count; ++i) {
    const Range range = journal->ranges[i];
    for (Address page : {exempt.begin, exempt.begin + kPageSize}) {
      if (range.contains(page)) save_page(page);
    }
    protect(range.begin, std::min(range.end, exempt.begin));
    protect(std::max(range.begin, exempt.end), range.end);
  }
}

void rewind_memory() {
  if (sbrk(0) != journal->program_break && brk(journal->program_break) != 0) std::abort();
  for (size_t i = 0; i < journal->page_count; ++i) {
    std::memcpy(pointer_to(journal->pages[i]), journal->contents[i], kPageSize);
  }
}

}  // namespace seqct
