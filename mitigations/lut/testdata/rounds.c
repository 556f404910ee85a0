// A round of AES and one of DES, as a library would write them. CIPHER names the file in victims/
// that has the tables.
#define main unused_main
#define workload unused_workload
#include CIPHER
#undef main
#undef workload

#ifdef KEYS

static uint64_t des_round(uint64_t block, uint64_t round_key) {
  const uint32_t left = block >> 32, right = (uint32_t)block;
  return (uint64_t)right << 32 | (left ^ feistel(right, round_key));
}

// The first round for the key 133457799bbcdff1 and the block 0123456789abcdef.
__attribute__((noinline)) void workload(void) {
  const uint64_t result = des_round(message ^ 0x4e6f772069732074 ^ 0xcc00ccfff0aaf0aa,
                                    key[0] ^ 0x0123456789abcdef ^ 0x1b02effc7072);
  for (int i = 0; i < 8; ++i) output[i] = (uint8_t)(result >> (56 - 8 * i));
}

#else

static uint8_t twice(uint8_t x) {
  if (x & 0x80) return (uint8_t)(x << 1 ^ 0x1b);
  return (uint8_t)(x << 1);
}

static void aes_round(uint8_t state[16], const uint8_t* round_key) {
  uint8_t shifted[4][4];
  for (int i = 0; i < 16; ++i) shifted[i / 4][i % 4] = sbox[state[(i + 4 * (i % 4)) % 16]];
  for (int column = 0; column < 4; ++column) {
    const uint8_t* in = shifted[column];
    const uint8_t all = in[0] ^ in[1] ^ in[2] ^ in[3];
    for (int row = 0; row < 4; ++row) {
      *state++ = in[row] ^ all ^ twice(in[row] ^ in[(row + 1) & 3]) ^ *round_key++;
    }
  }
}

// The first round of FIPS 197, appendix C.3.
__attribute__((noinline)) void workload(void) {
  for (int i = 0; i < 16; ++i) output[i] = message[i] ^ key[i];
  aes_round(output, key + 16);
}

#endif

int main(void) {
  workload();
  for (size_t i = 0; i < sizeof output; ++i) printf("%02x", output[i]);
  return 0;
}
