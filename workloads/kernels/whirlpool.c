// Whirlpool of the key's first 256 bytes. Its table fills four pages.
#include "kernel.h"
#include "tables.h"

static const uint64_t circulant[8][256] = {WHIRLPOOL_ROWS};
static const uint64_t constants[10] = {WHIRLPOOL_CONSTANTS};

#define BYTE(row) (in[(i - row) & 7] >> (56 - 8 * row) & 255)

static void transform(uint64_t out[8], const uint64_t in[8]) {
  for (int i = 0; i < 8; ++i) {
    out[i] = circulant[0][BYTE(0)] ^ circulant[1][BYTE(1)] ^ circulant[2][BYTE(2)] ^
             circulant[3][BYTE(3)] ^ circulant[4][BYTE(4)] ^ circulant[5][BYTE(5)] ^
             circulant[6][BYTE(6)] ^ circulant[7][BYTE(7)];
  }
}

static void compress(uint64_t hash[8], const uint8_t* block) {
  uint64_t keys[8], state[8], next[8];
  for (int i = 0; i < 8; ++i) {
    keys[i] = hash[i];
    state[i] = hash[i] ^= load_big(block + 8 * i, 8);
  }
  for (int round = 0; round < 10; ++round) {
    transform(next, keys);
    next[0] ^= constants[round];
    memcpy(keys, next, sizeof keys);
    transform(next, state);
    for (int i = 0; i < 8; ++i) state[i] = next[i] ^ keys[i];
  }
  for (int i = 0; i < 8; ++i) hash[i] ^= state[i];
}

int prepare(void) { return 64; }

void workload(void) {
  static const uint8_t padding[64] = {0x80, [62] = 8 * 256 >> 8};
  uint64_t hash[8] = {0};
  for (int at = 0; at < 256; at += 64) compress(hash, key + at);
  compress(hash, padding);
  for (int i = 0; i < 8; ++i) store_big(output + 8 * i, 8, hash[i]);
}
