// SHA-2 of the message. The including file defines Word, ROUNDS and the four sigma functions.
#include "kernel.h"
#include "tables.h"

#define BITS (8 * sizeof(Word))
#define ROTATE(x, count) ((x) >> (count) | (x) << (BITS - (count)))

// SHA-256's constants are the upper halves of SHA-512's.
static const uint64_t initial[8] = {SHA512_INITIAL}, constants[80] = {SHA512_CONSTANTS};

static void compress(Word hash[8], const uint8_t* block) {
  Word w[ROUNDS];
  for (int i = 0; i < 16; ++i) w[i] = load_big(block + i * sizeof(Word), sizeof(Word));
  for (int i = 16; i < ROUNDS; ++i) {
    w[i] = SMALL_SIGMA1(w[i - 2]) + w[i - 7] + SMALL_SIGMA0(w[i - 15]) + w[i - 16];
  }
  Word a = hash[0], b = hash[1], c = hash[2], d = hash[3];
  Word e = hash[4], f = hash[5], g = hash[6], h = hash[7];
  for (int i = 0; i < ROUNDS; ++i) {
    const Word first = h + SIGMA1(e) + (g ^ (e & (f ^ g))) + (constants[i] >> (64 - BITS)) + w[i];
    const Word second = SIGMA0(a) + ((a & b) | (c & (a | b)));
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  hash[0] += a, hash[1] += b, hash[2] += c, hash[3] += d;
  hash[4] += e, hash[5] += f, hash[6] += g, hash[7] += h;
}

int prepare(void) { return BITS; }

void workload(void) {
  static const uint8_t padding[2 * BITS] = {0x80, [2 * BITS - 2] = 8 * sizeof message >> 8};
  Word hash[8];
  for (int i = 0; i < 8; ++i) hash[i] = initial[i] >> (64 - BITS);
  for (unsigned at = 0; at < sizeof message; at += sizeof padding) compress(hash, message + at);
  compress(hash, padding);
  for (int i = 0; i < 8; ++i) store_big(output + i * sizeof(Word), sizeof(Word), hash[i]);
}
