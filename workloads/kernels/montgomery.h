// Arithmetic on numbers of LIMBS words, least significant first, in Montgomery form.
#include "kernel.h"

typedef uint64_t Number[LIMBS];
typedef unsigned __int128 Wide;

static Number modulus, r_squared;
static uint64_t negated_inverse;
static const Number unit = {1};

// Reduces `carry` and `a`, which together are below twice the modulus.
static void reduce(Number out, const uint64_t* a, uint64_t carry) {
  Number less;
  uint64_t borrow = 0;
  for (int i = 0; i < LIMBS; ++i) {
    const Wide difference = (Wide)a[i] - modulus[i] - borrow;
    less[i] = difference, borrow = difference >> 127;
  }
  const uint64_t keep = -(borrow & ~carry);
  for (int i = 0; i < LIMBS; ++i) out[i] = (a[i] & keep) | (less[i] & ~keep);
}

static void add(Number out, const Number a, const Number b) {
  Wide sum = 0;
  for (int i = 0; i < LIMBS; ++i) out[i] = sum = (sum >> 64) + a[i] + b[i];
  reduce(out, out, sum >> 64);
}

static void multiply(Number out, const Number a, const Number b) {
  uint64_t total[LIMBS + 1] = {0};
  for (int i = 0; i < LIMBS; ++i) {
    Wide product = (Wide)a[0] * b[i] + total[0];
    const uint64_t factor = (uint64_t)product * negated_inverse;
    Wide reduced = (Wide)modulus[0] * factor + (uint64_t)product;
    for (int j = 1; j < LIMBS; ++j) {
      product = (Wide)a[j] * b[i] + total[j] + (uint64_t)(product >> 64);
      reduced = (Wide)modulus[j] * factor + (uint64_t)product + (uint64_t)(reduced >> 64);
      total[j - 1] = reduced;
    }
    const Wide top = (product >> 64) + (reduced >> 64) + total[LIMBS];
    total[LIMBS - 1] = top, total[LIMBS] = top >> 64;
  }
  reduce(out, total, total[LIMBS]);
}

// `out` and `base` must differ. The exponent's bytes are least significant first.
static void power(Number out, const Number base, const uint8_t* exponent, int bits) {
  multiply(out, r_squared, unit);
  for (int i = bits - 1; i >= 0; --i) {
    multiply(out, out, out);
    if (exponent[i / 8] >> i % 8 & 1) multiply(out, out, base);
  }
}

// The modulus must be odd.
static void set_modulus(const void* bytes) {
  memcpy(modulus, bytes, sizeof modulus);
  uint64_t inverse = 1;
  for (int i = 0; i < 6; ++i) inverse *= 2 - modulus[0] * inverse;
  negated_inverse = -inverse;
  r_squared[0] = 1;
  for (int i = 0; i < 128 * LIMBS; ++i) add(r_squared, r_squared, r_squared);
}
