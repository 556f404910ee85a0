// A mix of sandboxed and crypto code, in the manner of the paper's §7.3. The caller sets how much
// of the first there is, and which primitive the second runs.
#include <bearssl.h>
#include <string.h>

#include "workloads/driver.h"

uint32_t sandbox_rounds = 1;
uint32_t use_curve = 0;
uint8_t key[32] = {1};
uint8_t table[4096];
uint8_t stream[4096];
volatile uint32_t sink;

// Bounds-checked look-ups, a quarter of which fail in no predictable order.
__attribute__((noipa)) static void sandboxed(uint32_t rounds) {
  static uint32_t state = 1;
  while (rounds--) {
    state = state * 1664525 + 1013904223;
    const uint32_t index = (state >> 16) % (sizeof table * 4 / 3);
    if (index < sizeof table) sink = table[index];
  }
}

WORKLOAD(32) {
  static const uint8_t nonce[12];
  for (int turn = 0; turn < (use_curve ? 1 : 2); ++turn) {
    sandboxed(use_curve ? 8 * sandbox_rounds : sandbox_rounds);
    if (use_curve) {
      br_ec_c25519_m31.mulgen(output, key, sizeof key, BR_EC_curve25519);
    } else {
      br_chacha20_ct_run(key, nonce, turn, stream, sizeof stream);
    }
  }
}
