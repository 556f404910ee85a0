// gcc keeps values in every register that it has seen a local function leave alone.
#include <stdio.h>

static volatile unsigned long inputs[10] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 8};

__attribute__((noinline)) static unsigned long leaf(unsigned long x) { return 5 * x; }
__attribute__((noinline)) static unsigned long tail(unsigned long x) { return leaf(x + 1); }

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define LOAD(n) const unsigned long kept##n = inputs[n];
#define USE(n) +(x ^ kept##n) * (2 * n + 3)

__attribute__((noinline)) unsigned long mix(unsigned long x) {
  EACH(LOAD)
  x = leaf(tail(x));
  return 0 EACH(USE);
}

int main(void) { return printf("%lu\n", mix(inputs[2])) < 0; }
