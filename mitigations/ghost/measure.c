// Measures Ghost Thread on this processor, at normal priority, and prints one JSON object.
// Costs are in CPU time, converted to core cycles, so that other load changes them little.
#define _GNU_SOURCE
#include <bearssl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "mitigations/ghost/ghost_thread.h"

enum { kRounds = 51, kWindow = 2000, kTableWords = 256 };

extern const unsigned char br_aes_S[256];  // The table of br_aes_small, which has no public header.

static _Alignas(64) volatile uint32_t table[kTableWords];
static double hertz;
static const double kMoment = 20e-6;  // In seconds. Long enough for several bursts.

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static double own_seconds(void) { return seconds(CLOCK_THREAD_CPUTIME_ID); }

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double* values, int count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}

static int checked(int result) {
  if (result >= 0) return result;
  fprintf(stderr, "a ghost thread cannot run: %s\n", strerror(-result));
  exit(1);
}

static int add(const volatile void* base, size_t bytes, GT_Randomness randomness) {
  const GT_Options options = {.priority = GT_NORMAL, .randomness = randomness};
  return GT_add_with((const void*)base, bytes, 1, &options);
}

static uint64_t accesses_of(int id) {
  GT_Status status;
  checked(GT_status(id, &status));
  return status.accesses;
}

// The time-stamp counter ignores turbo. A chain of additions takes one core cycle for each.
static double measure_hertz(void) {
  enum { kLoops = 40000, kChain = 64 };
  double rates[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    uint64_t sum = 1;
    const double start = own_seconds();
    for (int i = 0; i < kLoops; ++i) {
      __asm__ volatile(".rept %c1; add %0, %0; .endr" : "+r"(sum) : "i"(kChain));
    }
    rates[round] = 1.0 * kLoops * kChain / (own_seconds() - start);
  }
  return median(rates, kRounds);
}

// Over the thread's whole life: the kernel's account of a thread that is still running can lag.
static void print_rate(const char* name, GT_Randomness randomness, const char* separator) {
  const double before = seconds(CLOCK_PROCESS_CPUTIME_ID) - own_seconds();
  const int id = add(table, sizeof table, randomness);
  if (id == -ENOTSUP) return;
  checked(id);
  nanosleep(&(struct timespec){.tv_nsec = 80000000}, NULL);
  checked(GT_pause(id));
  const uint64_t accesses = accesses_of(id);
  GT_stop(id);
  const double spent = seconds(CLOCK_PROCESS_CPUTIME_ID) - own_seconds() - before;
  printf("%s\"%s\": %.1f", separator, name, accesses / (spent * hertz) * kWindow);
}

static void encrypt_blocks(void) {
  static uint8_t key[16], iv[16], data[4 << 10];
  br_aes_small_cbcenc_keys keys;
  br_aes_small_cbcenc_init(&keys, key, sizeof key);
  br_aes_small_cbcenc_run(&keys, iv, data, sizeof data);
}

// The worst case: each write has to take its line back from the ghost thread's cache.
static void rewrite_table(void) {
  for (int i = 0; i < 100 * kTableWords; ++i) ++table[i * 17 % kTableWords];
}

static double cost_of(void (*work)(void)) {
  const double start = own_seconds();
  work();
  return own_seconds() - start;
}

static bool is_running(int id) {
  const uint64_t before = accesses_of(id);
  const double start = seconds(CLOCK_MONOTONIC);
  while (seconds(CLOCK_MONOTONIC) < start + kMoment) {
    if (accesses_of(id) > before) return seconds(CLOCK_MONOTONIC) < start + kMoment;
  }
  return false;
}

// A ghost thread that the scheduler has set aside costs nothing, which would flatter it. So `work`
// is far shorter than a time slice, and a round counts only if the thread ran at both its ends.
static void print_overhead(const char* name, void (*work)(void), const volatile void* base,
                           size_t bytes) {
  const int id = checked(add(base, bytes, GT_PRECOMPUTED));
  checked(GT_pause(id));
  double ratios[kRounds];
  int kept = 0;
  const double end = seconds(CLOCK_MONOTONIC) + 0.6;
  while (kept < kRounds && seconds(CLOCK_MONOTONIC) < end) {
    work();  // Warms the caches and the predictor.
    const double alone = cost_of(work);
    checked(GT_unpause(id));
    work();
    if (is_running(id)) {
      const double cost = cost_of(work);
      if (is_running(id)) ratios[kept++] = cost / alone;
    }
    checked(GT_pause(id));
  }
  GT_stop(id);
  if (kept) {
    printf(", \"%s\": %.4f", name, median(ratios, kept) - 1);
  } else {
    printf(", \"%s\": null", name);
  }
}

// The caller's own cycles. It also waits for as long as the scheduler takes to wake the thread.
static double unpause_cycles(void) {
  const int id = checked(add(table, sizeof table, GT_PRECOMPUTED));
  double cycles[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    checked(GT_pause(id));
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    const double start = own_seconds();
    checked(GT_unpause(id));
    cycles[round] = (own_seconds() - start) * hertz;
  }
  GT_stop(id);
  return median(cycles, kRounds);
}

int main(void) {
  hertz = measure_hertz();
  printf("{\"gigahertz\": %.2f, \"accesses_per_window\": {", hertz * 1e-9);
  print_rate("precomputed", GT_PRECOMPUTED, "");
  print_rate("rand", GT_RAND, ", ");
  print_rate("pcg", GT_PCG, ", ");
  print_rate("rdrand", GT_RDRAND, ", ");
  printf("}");
  print_overhead("aes_overhead", encrypt_blocks, br_aes_S, sizeof br_aes_S);
  print_overhead("written_table_overhead", rewrite_table, table, sizeof table);
  printf(", \"unpause_cycles\": %.0f}\n", unpause_cycles());
}
