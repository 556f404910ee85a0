// Takes the place of a workload's `main`, and prints the CPU nanoseconds of one call.
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { kBatches = 25, kCalls = 10000 };

extern uint8_t key[], output[];
void workload(void);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int __wrap_main(void) {
  double fastest = 1e18;
  for (int batch = 0; batch < kBatches; ++batch) {
    const double start = now();
    for (int call = 0; call < kCalls; ++call) {
      workload();
      __builtin_memcpy(key, output, 8);  // Each call waits for the last, and has new indices.
    }
    const double each = (now() - start) / kCalls;
    if (each < fastest) fastest = each;
  }
  printf("%.1f\n", fastest);
  return 0;
}
