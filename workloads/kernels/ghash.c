// GHASH of the message, four bits at a time. The hash key is the key's first 16 bytes.
#include "kernel.h"

typedef struct {
  uint64_t high, low;
} Element;

static Element multiples[16];
static uint64_t reductions[16];

static Element times_x(Element a) {
  return (Element){a.high >> 1 ^ (a.low & 1) * (0xe1ull << 56), a.low >> 1 | a.high << 63};
}

int prepare(void) {
  Element power = {load_big(key, 8), load_big(key + 8, 8)};
  for (int bit = 8; bit; bit >>= 1, power = times_x(power)) {
    for (int i = bit; i < 16; i = (i + 1) | bit) {
      multiples[i].high ^= power.high;
      multiples[i].low ^= power.low;
    }
  }
  for (int i = 0; i < 16; ++i)
    reductions[i] = times_x(times_x(times_x(times_x((Element){0, i})))).high;
  return 16;
}

__attribute__((noinline)) static Element multiply(Element a) {
  Element product = {0, 0};
  for (int i = 0; i < 32; ++i) {
    const Element term = multiples[a.low & 15];
    const uint64_t reduction = reductions[product.low & 15];
    product.low = (product.low >> 4 | product.high << 60) ^ term.low;
    product.high = product.high >> 4 ^ reduction ^ term.high;
    a = (Element){a.high >> 4, a.low >> 4 | a.high << 60};
  }
  return product;
}

void workload(void) {
  Element hash = {0, 0};
  for (const uint8_t* block = message; block < message + sizeof message; block += 16) {
    hash = multiply((Element){hash.high ^ load_big(block, 8), hash.low ^ load_big(block + 8, 8)});
  }
  store_big(output, 8, hash.high);
  store_big(output + 8, 8, hash.low);
}
