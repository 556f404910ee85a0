// Tables that cannot be replaced by a copy: one is read in a header, one is written, and one is
// passed on row by row.
#include "box.h"
#include "kernel.h"

static uint8_t state[2048];
static const uint32_t rows[6][256] = {{1, 2, 3}, {4, 5, 6}, [5] = {7, 8, 9}};

__attribute__((noinline)) static unsigned from_row(const uint32_t* row, uint8_t index) {
  const uint32_t* same = row;
  return same[index];
}

int prepare(void) { return 64; }

void workload(void) {
  for (int i = 0; i < 60; ++i) {
    const unsigned x = key[i] | key[i + 256] << 8;
    state[x & 2047] += i;
    output[i] = from_box(x) + from_row(rows[i % 6], x) + state[x / 2 & 2047];
  }
}
