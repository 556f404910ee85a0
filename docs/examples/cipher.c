// A toy cipher whose key indexes its tables, under the names that the manual uses.
#include <stdint.h>

#define ROW(i) 7 * (i) % 256, 7 * (i + 1) % 256, 7 * (i + 2) % 256, 7 * (i + 3) % 256
#define ROWS(i) ROW(i), ROW(i + 4), ROW(i + 8), ROW(i + 12)
#define QUARTER(i) ROWS(i), ROWS(i + 16), ROWS(i + 32), ROWS(i + 48)

static const uint8_t sbox[256] = {QUARTER(0), QUARTER(64), QUARTER(128), QUARTER(192)};
static const uint32_t te0[256] = {QUARTER(192), QUARTER(128), QUARTER(64), QUARTER(0)};

uint8_t key[16], message[16], output[16];

void aes_round(void) {
  for (int i = 0; i < 16; ++i) output[i] = sbox[key[i] ^ message[i]] ^ te0[key[i]];
}

void encrypt(void) { aes_round(); }
