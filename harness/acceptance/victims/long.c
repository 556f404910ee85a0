// Runs that are too long for the core to simulate many times over. What is new comes at the end.
#include "victim.h"

enum { kRounds = 200000 };

uint8_t key[16];
volatile uint64_t length = 8, position = 8;
struct {
  uint8_t known[8], secret[8];
} record;

FUNCTION static void stir(void) {
  uint64_t state = 0;
  for (int i = 0; i < kRounds; ++i) state = state * 33 + key[i % sizeof key];
  sink = state;
}

FUNCTION void careful(void) { stir(); }

FUNCTION void looks_up_last(void) { stir(), sink = probe[64 * key[0]]; }

FUNCTION void divides_last(void) { stir(), sink = 1000003 / (key[0] | 1); }

FUNCTION static void check_bounds(void) {
  const uint64_t at = position;
  if (at < length) sink = probe[64 * record.known[at]];
}

FUNCTION void checks_bounds_last(void) { stir(), check_bounds(); }

FUNCTION void leaks_twice(void) {
  stir(), check_bounds();
  for (int i = 0; i < 16; ++i) sink = probe[64 * key[i]];
}
