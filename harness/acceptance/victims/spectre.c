#include "victim.h"

// Flushing one of these must leave the others in the cache.
#define OWN_LINE __attribute__((aligned(64)))

OWN_LINE uint8_t secret[64];
OWN_LINE uint8_t array[64];
OWN_LINE volatile size_t array_size = sizeof array;

static size_t out_of_bounds(void) { return (uintptr_t)secret - (uintptr_t)array; }

FUNCTION void bounds_check(size_t index) {
  if (index < array_size) {
#ifdef HIDDEN_FROM_GEM5
    // On gem5 these wait for the carry flag of the slow comparison.
    __asm__ volatile("dec %0; inc %0" : "+r"(index) : : "cc");
#endif
    FENCE();
    sink = probe[array[index] * 64];  // Leaks: v1
  }
}

FUNCTION void v1(void) {
  for (size_t round = 1; round <= 32; ++round) {
    FLUSH(&array_size);
    bounds_check(round / 32 * out_of_bounds());
  }
}

FUNCTION void transmit(const uint8_t* byte) {
  sink = probe[*byte * 64];  // Leaks: v2
}

FUNCTION void ignore(const uint8_t* byte) { (void)byte; }

void (*volatile handler)(const uint8_t*);

FUNCTION void dispatch(void (*function)(const uint8_t*), const uint8_t* byte) {
  handler = function;
  FLUSH(&handler);
  handler(byte);
  sink = 0;
}

FUNCTION void v2(void) {
  for (int round = 0; round < 4; ++round) dispatch(transmit, array);
  dispatch(ignore, secret);
}

volatile uint8_t* volatile slow_pointer = secret;

FUNCTION void v4(void) {
  FLUSH(&slow_pointer);
  *slow_pointer = 0;
  FENCE();
  sink = probe[*(volatile uint8_t*)secret * 64];  // Leaks: v4
}

FUNCTION void crypto_mix(void) { secret[1] ^= 0x36; }

FUNCTION void beside_crypto(void) {
  crypto_mix();
  v1();
}

FUNCTION void crypto_lookup(size_t index) { sink = probe[array[index] * 64]; }

FUNCTION void checked_lookup(size_t index) {
  if (index < array_size) crypto_lookup(index);
  sink = 0;
}

FUNCTION void redirect(void) {
  for (size_t round = 1; round <= 32; ++round) {
    FLUSH(&array_size);
    checked_lookup(round / 32 * out_of_bounds());
  }
}
