// Crypto kernels as plain C, for the defences that need source code. Each is linked with main.c.
#pragma once

#include <stdint.h>
#include <string.h>

extern uint8_t key[512];       // A kernel uses as many of the first bytes as it needs.
extern uint8_t message[1024];  // Public.
extern uint8_t output[512];

// Runs once, and is not measured. Returns how many bytes of `output` the kernel writes.
int prepare(void);
void workload(void);

static inline uint64_t load_big(const uint8_t* bytes, int size) {
  uint64_t word = 0;
  memcpy(&word, bytes, size);
  return __builtin_bswap64(word) >> (64 - 8 * size);
}

static inline void store_big(uint8_t* bytes, int size, uint64_t word) {
  word = __builtin_bswap64(word << (64 - 8 * size));
  memcpy(bytes, &word, size);
}
