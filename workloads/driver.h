// What every workload shares. `workload` reads the symbols that its target file names as secret,
// and writes `output`. Run natively, the program prints the output in hexadecimal.
#pragma once

#include <stdint.h>
#include <stdio.h>

// A library's one-time initialisation, which runs unobserved and returns whether it succeeded.
#define SET_UP int set_up(void)
__attribute__((weak)) SET_UP;

#define WORKLOAD(output_size)                                             \
  uint8_t output[output_size];                                            \
  __attribute__((noipa)) void workload(void);                             \
  int main(void) {                                                        \
    int (*const volatile first)(void) = set_up;                           \
    if (first && !first()) return 1;                                      \
    workload();                                                           \
    for (size_t i = 0; i < sizeof output; ++i) printf("%02x", output[i]); \
    return 0;                                                             \
  }                                                                       \
  void workload(void)
