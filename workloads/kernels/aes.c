// AES-128 in CBC mode with a zero IV, by T-tables. The key schedule is part of each run.
#include "kernel.h"
#include "tables.h"

static const uint8_t sbox[256] = {AES_SBOX};
static const uint32_t te0[256] = {AES_T0};
static const uint32_t te1[256] = {AES_T1};
static const uint32_t te2[256] = {AES_T2};
static const uint32_t te3[256] = {AES_T3};

static inline uint32_t mix(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return te0[a >> 24] ^ te1[b >> 16 & 255] ^ te2[c >> 8 & 255] ^ te3[d & 255];
}

static inline uint32_t substitute(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return (uint32_t)sbox[a >> 24] << 24 | sbox[b >> 16 & 255] << 16 | sbox[c >> 8 & 255] << 8 |
         sbox[d & 255];
}

static void expand(uint32_t schedule[44]) {
  for (int i = 0; i < 4; ++i) schedule[i] = load_big(key + 4 * i, 4);
  for (uint32_t i = 4, constant = 1; i < 44; ++i) {
    uint32_t word = schedule[i - 1];
    if (i % 4 == 0) {
      word = word << 8 | word >> 24;
      word = substitute(word, word, word, word) ^ constant << 24;
      constant = constant << 1 ^ (constant >> 7) * 0x11b;
    }
    schedule[i] = schedule[i - 4] ^ word;
  }
}

__attribute__((noinline)) static void encrypt(uint32_t state[4], const uint32_t* keys) {
  uint32_t a = state[0] ^ keys[0], b = state[1] ^ keys[1];
  uint32_t c = state[2] ^ keys[2], d = state[3] ^ keys[3];
  for (int round = 1; round < 10; ++round) {
    keys += 4;
    const uint32_t e = mix(a, b, c, d), f = mix(b, c, d, a);
    const uint32_t g = mix(c, d, a, b), h = mix(d, a, b, c);
    a = e ^ keys[0], b = f ^ keys[1], c = g ^ keys[2], d = h ^ keys[3];
  }
  state[0] = substitute(a, b, c, d) ^ keys[4];
  state[1] = substitute(b, c, d, a) ^ keys[5];
  state[2] = substitute(c, d, a, b) ^ keys[6];
  state[3] = substitute(d, a, b, c) ^ keys[7];
}

int prepare(void) { return sizeof output; }

void workload(void) {
  uint32_t schedule[44], state[4] = {0};
  expand(schedule);
  for (unsigned at = 0; at < sizeof output; at += 16) {
    for (int i = 0; i < 4; ++i) state[i] ^= load_big(message + at + 4 * i, 4);
    encrypt(state, schedule);
    for (int i = 0; i < 4; ++i) store_big(output + at + 4 * i, 4, state[i]);
  }
}
