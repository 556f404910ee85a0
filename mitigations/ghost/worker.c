#define _GNU_SOURCE
#include "mitigations/ghost/worker.h"

#include <immintrin.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kModeMask = 3, kRunLength = 1 << 20, kSpinsBeforeSleeping = 4096, kBillion = 1000000000 };

// In assembly, a read is neither optimised away nor a data race with the program's writes.
static void read_burst(const char* base, const uint32_t* offsets) {
#pragma GCC unroll 16
  for (int i = 0; i < GT_BURST; ++i) {
    uint32_t ignored;
    __asm__ volatile("movzbl %1, %0" : "=r"(ignored) : "m"(base[offsets[i]]));
  }
}

static uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * (uint64_t)kBillion + now.tv_nsec;
}

// Returns at the next order, or at `deadline` if there is one.
static void await_order(GT_Worker* worker, uint32_t last, const struct timespec* deadline) {
  syscall(SYS_futex, &worker->order, FUTEX_WAIT_BITSET_PRIVATE, last, deadline, NULL,
          FUTEX_BITSET_MATCH_ANY);
}

// One run of noise and the sleep that keeps its rate (§4.4.3). A new order cuts both short.
static void make_noise(GT_Worker* worker, uint32_t order) {
  const uint64_t started = worker->rate ? nanoseconds() : 0;
  uint64_t accesses = worker->accesses;
  for (int done = 0; done < kRunLength; done += GT_BURST) {
    if (worker->order != order) return;
    read_burst(worker->base, GT_noise_next(worker->noise));
    atomic_store_explicit(&worker->accesses, accesses += GT_BURST, memory_order_release);
  }
  if (!worker->rate) return;
  const uint64_t due = started + (uint64_t)kRunLength * kBillion / worker->rate;
  if (due > nanoseconds()) {
    await_order(worker, order, &(struct timespec){due / kBillion, due % kBillion});
  }
}

static void* work(void* argument) {
  GT_Worker* const worker = argument;
  for (;;) {
    const uint32_t order = worker->order;
    const GT_Mode mode = order & kModeMask;
    if (mode == GT_ENDING) return NULL;
    if (mode == GT_RUNNING) {
      make_noise(worker, order);
    } else {
      await_order(worker, order, NULL);
    }
  }
}

static void give_order(GT_Worker* worker, GT_Mode mode) {
  worker->order = (worker->order | kModeMask) + 1 + mode;
  if (mode != GT_SLEEPING) syscall(SYS_futex, &worker->order, FUTEX_WAKE_PRIVATE, 1);
}

int GT_worker_start(GT_Worker* worker) {
  // The program's signal handlers must not run on a thread that it does not know about.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(&worker->thread, NULL, work, worker);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!error) pthread_setname_np(worker->thread, "ghost-thread");
  return -error;
}

void GT_worker_run(GT_Worker* worker) {
  give_order(worker, GT_RUNNING);
  // The first burst to be counted may have been the last before a sleep. The second cannot be.
  const uint64_t flowing = worker->accesses + 2 * GT_BURST;
  // If the worker woke this thread, the scheduler could move it to the worker's CPU. So it polls.
  for (unsigned spins = 0; worker->accesses < flowing; ++spins) {
    if (spins < kSpinsBeforeSleeping) {
      _mm_pause();
    } else {
      nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    }
  }
}

void GT_worker_sleep(GT_Worker* worker) { give_order(worker, GT_SLEEPING); }

void GT_worker_end(GT_Worker* worker) {
  give_order(worker, GT_ENDING);
  pthread_join(worker->thread, NULL);
}
