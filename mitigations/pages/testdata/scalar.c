// Square-and-multiply on one word, with a loop and a return that depend on the exponent.
#include "kernel.h"

__attribute__((noinline, aligned(4096))) static uint32_t times(uint32_t a, uint32_t b) {
  const uint64_t product = (uint64_t)a * b, sum = (product & 0x7fffffff) + (product >> 31);
  if (sum >= 0x7fffffff) return sum - 0x7fffffff;
  return sum;
}

__attribute__((aligned(4096))) uint32_t power(uint32_t base, uint32_t exponent) {
  uint32_t result = 1;
  while (exponent) {
    if (exponent & 1) result = times(result, base);
    base = times(base, base);
    exponent >>= 1;
  }
  return result;
}

int prepare(void) { return 4; }

void workload(void) {
  const uint32_t result = power(7, key[200] | key[9] << 8);
  memcpy(output, &result, sizeof result);
}
