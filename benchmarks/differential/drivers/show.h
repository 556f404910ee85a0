// What the drivers share: inputs that differ on each call, and a way to print results.
#pragma once

#include <stdio.h>

enum { kTurns = 8 };

static void fill(unsigned char* bytes, size_t size) {
  static unsigned state = 1;
  while (size--) *bytes++ = (unsigned char)((state = state * 69069 + 1) >> 24);
}

static void show(const unsigned char* bytes, size_t size) {
  while (size--) printf("%02x", *bytes++);
  printf("\n");
}
