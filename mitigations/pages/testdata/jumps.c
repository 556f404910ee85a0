// Early returns, breaks and switches that secrets decide, on buffers of any length.
#include "kernel.h"

#define ON_ITS_OWN_PAGE __attribute__((noinline, aligned(4096)))

ON_ITS_OWN_PAGE static void count(uint8_t* counter) { ++*counter; }

int compare(const uint8_t* one, const uint8_t* two, int size) {
  int i;
  if (!one || (two[0] & 7) == 7) return 2;
  for (i = 0; i < size; i++) {
    if ((one[i] & 3) < (two[i] & 3)) return -1;
    if ((one[i] & 3) > (two[i] & 3)) return 1;
    count(output + 20);
  }
  return 0;
}

void copy_until_zero(uint8_t* to, const uint8_t* from, unsigned size) {
#pragma GCC unroll 2
  for (unsigned i = 0; i != size; ++i) {
    if (from[i] & 1) continue;
    if (!(from[i] & 6)) break;
    to[i] = from[i];
  }
}

void apply(uint8_t* to, int code) {
  switch (code) {
    case -1:
      return;
    case 1:
      count(to);
      // fall through
    default:
      *to += 10;
      break;
    case 2 ... 4: {
      register int twice = 2 * code;
      if (code == 3) twice++;
      *to = twice;
    }
  }
  count(to + 1);
}

int prepare(void) { return 64; }

void workload(void) {
  for (int i = 0; i < 6; ++i) output[i] = compare(i == 5 ? 0 : key + i, key + 4, 3);
  copy_until_zero(output + 8, key + 1, 10);
  _Pragma("GCC diagnostic warning \"-Wall\"");
  if (key[9] & 1) count(output + 60);
  for (int i = 0; i < 8; ++i) apply(output + 30 + 2 * i, (key[i] & 7) - 1);
}
