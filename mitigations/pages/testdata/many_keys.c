// Prints what a kernel computes from many keys, one after another.
#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"

uint8_t key[512], message[1024], output[512];

int main(void) {
  const int size = prepare();
  for (int run = 0; run < 200; ++run) {
    for (unsigned i = 0; i < sizeof key; ++i) key[i] = rand(), message[i] = rand();
    workload();
    for (int i = 0; i < size; ++i) printf("%02x", output[i]);
  }
}
