// Raises the message to the key's power, modulo 2^61 - 1. As in a large library, squaring and
// multiplying lie on pages of their own.
#include <stdint.h>

#define ON_ITS_OWN_PAGE __attribute__((noinline, aligned(4096)))

uint8_t key[16] = "a 128-bit secret";
uint64_t message[2] = {0x0123456789abcdef}, output;

static uint64_t product(uint64_t a, uint64_t b) {
  const uint64_t prime = (1ull << 61) - 1;
  const unsigned __int128 wide = (unsigned __int128)a * b;
  const uint64_t sum = (wide & prime) + (wide >> 61);
  return (sum & prime) + (sum >> 61);
}

ON_ITS_OWN_PAGE void square(uint64_t* result) { *result = product(*result, *result); }

ON_ITS_OWN_PAGE void multiply(uint64_t* result, uint64_t base) { *result = product(*result, base); }

ON_ITS_OWN_PAGE __attribute__((noipa)) void workload(void) {
  output = 1;
  for (int bit = 0; bit < 128; ++bit) {
    square(&output);
    if (key[bit / 8] << bit % 8 & 0x80) multiply(&output, message[0] >> 3);
  }
}

int main(void) { workload(); }
