// What every workload shares. `workload` reads the symbols that its target file names as secret,
// and writes `output`. Run natively, the program prints the output in hexadecimal.
#pragma once

#include <stdint.h>
#include <stdio.h>

// A library's one-time initialisation, which runs unobserved and returns whether it succeeded.
#define SET_UP int set_up(void)
__attribute__((weak)) SET_UP;

// The operation that `evaluate` repeats, if it is not `workload`. A test vector is shorter than the
// 400 bytes that the paper gives its ciphers, so those work on `timed_message`.
#define TIMED void timed(void)
__attribute__((weak)) TIMED;
uint8_t timed_message[400];
uint32_t repetitions = 1;

__attribute__((noipa)) void workload(void);

// The entry function of `evaluate`, which gives the program an argument in order to get here.
__attribute__((noipa)) void repeat_workload(void) {
  void (*const volatile operation)(void) = timed;
  if (operation) workload();
  for (uint32_t i = 0; i < repetitions; ++i) operation ? timed() : workload();
}

#define WORKLOAD(output_size)                                             \
  uint8_t output[output_size];                                            \
  int main(int arguments, char** values __attribute__((unused))) {        \
    int (*const volatile first)(void) = set_up;                           \
    if (first && !first()) return 1;                                      \
    arguments > 1 ? repeat_workload() : workload();                       \
    for (size_t i = 0; i < sizeof output; ++i) printf("%02x", output[i]); \
    return 0;                                                             \
  }                                                                       \
  void workload(void)
