// ChaCha's rounds as nested loops, over as many blocks as traces.py asks for.
#include <stdint.h>

uint32_t key[16];
uint64_t blocks = 1;

static uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

__attribute__((noipa)) static void quarter_round(int a, int b, int c, int d) {
  key[a] += key[b], key[d] = rotate(key[d] ^ key[a], 16);
  key[c] += key[d], key[b] = rotate(key[b] ^ key[c], 12);
  key[a] += key[b], key[d] = rotate(key[d] ^ key[a], 8);
  key[c] += key[d], key[b] = rotate(key[b] ^ key[c], 7);
}

__attribute__((noipa)) void stream(void) {
  for (uint64_t block = 0; block < blocks; ++block) {
    for (int round = 0; round < 10; ++round) {
      for (int i = 0; i < 4; ++i) quarter_round(i, 4 + i, 8 + i, 12 + i);
      for (int i = 0; i < 4; ++i)
        quarter_round(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
  }
}

int main(void) {
  stream();
  return 0;
}
