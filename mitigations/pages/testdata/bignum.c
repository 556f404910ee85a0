// Square-and-multiply on numbers of several limbs, with the branches that such code has.
#include "kernel.h"

#define LIMBS 3
#define BIT(bytes, at) ((bytes)[(at) / 8] >> (at) % 8 & 1)

typedef struct {
  uint32_t limb[LIMBS];
} Number;

static const Number prime = {{0xffffffff, 0xffffffff, 0x01ffffff}};  // 2^89 - 1.
static Number result __attribute__((aligned(4096))), base __attribute__((aligned(4096)));
static unsigned multiplications;

static void add(Number* sum, const Number* term);

static void multiply(Number* out, const Number* factor) {
  Number total;
  memset(&total, 0, sizeof total);
  for (int i = 88; i >= 0; --i) {
    add(&total, &total);
    if (factor->limb[i / 32] >> i % 32 & 1) add(&total, out);
  }
  memcpy(out, &total, sizeof total);
  multiplications++;
}

__attribute__((noinline, aligned(4096))) static void add(Number* sum, const Number* term) {
  Number less;
  uint64_t carry = 0, borrow = 0;
  for (int i = 0; i < LIMBS; ++i, carry >>= 32) {
    sum->limb[i] = carry += (uint64_t)sum->limb[i] + term->limb[i];
    const uint64_t difference = (uint64_t)sum->limb[i] - prime.limb[i] - borrow;
    less.limb[i] = difference;
    borrow = difference >> 63;
  }
  if (!borrow) *sum = less;
}

int prepare(void) { return sizeof result + 1; }

void workload(void) {
  result = (Number){{1}}, base = (Number){{12345, 678}};
  for (int at = 5; at >= 0; --at) {
    multiply(&result, &result);
    if (BIT(key + 45, at)) {
      multiply(&result, &base);
    }
  }
  memcpy(output, &result, sizeof result);
  output[sizeof result] = multiplications;
}
