// Secret branches and addresses that neither grouping nor if-conversion can hide.
#include "kernel.h"

#define ON_ITS_OWN_PAGE __attribute__((noinline, aligned(4096)))

typedef struct {
  uint8_t box[16];
  unsigned parity : 1, turns : 7;
} State;

static const uint8_t primes[4] = {2, 3, 5, 7};
static unsigned steps;

ON_ITS_OWN_PAGE static void step(State* state, unsigned with) {
  const uint8_t old = state->box[with & 15];
  state->box[with & 15] = state->box[0] * primes[with & 3];
  state->box[0] = old + 1;
  ++steps;
}

// Its callers pass buffers that overlap.
void mix(uint8_t* to, const uint8_t* from, unsigned times) {
  _Pragma("GCC unroll 2") while (times--) {
    for (int i = 0; i < 4; ++i) to[i] += from[i] + 1;
  }
}

int find(const uint8_t bytes[8], int* position) {
  int at;
  for (at = 0; at < 8; ++at) {
    if (bytes[at] & 1) goto found;
  }
  return 0;
found:
  if (position) position[1] = at;
  return 1;
}

int prepare(void) { return 64; }

void workload(void) {
  static State state;
  uint8_t buffer[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  int position[2] = {0};
  memset(&state, steps = 0, sizeof state);
  for (int i = 0; i < 4; ++i) {
    if (key[i] & 1) {
      state.parity ^= 1;
      if (key[i] & 2) step(&state, key[i + 9]);
      output[40 + i] = state.turns++;
    } else {
      step(&state, i);
    }
  }
  mix(buffer + 2, buffer, key[3] & 3);
  mix(buffer + 5, buffer + 8, key[2] & 3);
  output[50] = find(key + 2, position) + find(key, 0);
  output[51] = position[1], output[52] = steps;
  memcpy(output, state.box, sizeof state.box);
  memcpy(output + 20, buffer, sizeof buffer);
}
