// The x coordinate of the key's first 32 bytes times P-256's generator, by double and add.
#define LIMBS 4
#include "montgomery.h"

typedef struct {
  Number x, y, z;  // Jacobian coordinates.
} Point;

static const Number prime = {-1ull, 0xffffffff, 0, 0xffffffff00000001};
static Point generator = {
    {0xf4a13945d898c296, 0x77037d812deb33a0, 0xf8bce6e563a440f2, 0x6b17d1f2e12c4247},
    {0xcbb6406837bf51f5, 0x2bce33576b315ece, 0x8ee7eb4a7c0f9e16, 0x4fe342e2fe1a7f9b},
    {1}};

static void subtract(Number out, const Number a, const Number b) {
  __int128 sum = 0;
  for (int i = 0; i < LIMBS; ++i) out[i] = sum = (sum >> 64) + a[i] + modulus[i] - b[i];
  reduce(out, out, sum >> 64);
}

// Doubling and addition both end with x = slope^2 - sum, and y = slope (v - x) - w.
static void finish(Point* p, const Number slope, const Number sum, Number v, const Number w) {
  multiply(p->x, slope, slope), subtract(p->x, p->x, sum);
  subtract(v, v, p->x), multiply(v, v, slope), subtract(p->y, v, w);
}

static void twice(Point* p) {
  Number slope, t, v, w;
  multiply(t, p->z, p->z), add(v, p->x, t), subtract(t, p->x, t), multiply(t, t, v);
  add(slope, t, t), add(slope, slope, t);
  add(t, p->y, p->y), multiply(p->z, p->z, t);
  multiply(w, t, p->y), add(t, w, w), multiply(v, t, p->x), multiply(w, w, t);
  add(t, v, v);
  finish(p, slope, t, v, w);
}

static void add_generator(Point* p) {
  Number slope, h, t, v, w;
  multiply(t, p->z, p->z), multiply(h, t, generator.x), subtract(h, h, p->x);
  multiply(t, t, p->z), multiply(slope, t, generator.y), subtract(slope, slope, p->y);
  multiply(p->z, p->z, h);
  multiply(t, h, h), multiply(v, t, p->x), multiply(t, t, h), multiply(w, t, p->y);
  add(t, t, v), add(t, t, v);
  finish(p, slope, t, v, w);
}

int prepare(void) {
  set_modulus(prime);
  multiply(generator.x, generator.x, r_squared);
  multiply(generator.y, generator.y, r_squared);
  multiply(generator.z, generator.z, r_squared);
  return sizeof(Number);
}

// The scalar's top bit is taken as set, which keeps the point at infinity out of the loop.
void workload(void) {
  Point p = generator;
  for (int i = 254; i >= 0; --i) {
    twice(&p);
    if (key[i / 8] >> i % 8 & 1) add_generator(&p);
  }
  Number inverse;
  const Number exponent = {prime[0] - 2, prime[1], prime[2], prime[3]};
  power(inverse, p.z, (const uint8_t*)exponent, 256);
  multiply(inverse, inverse, inverse), multiply(p.x, p.x, inverse), multiply(p.x, p.x, unit);
  memcpy(output, p.x, sizeof p.x);
}
