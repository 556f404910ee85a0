// Prints a kernel's output. Given a number of seconds, prints its CPU time per run instead.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernel.h"

uint8_t key[512], message[1024], output[512];

static double seconds_for(long runs) {
  struct timespec start, end;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (long run = 0; run < runs; ++run) workload();
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  return (end.tv_sec - start.tv_sec) + 1e-9 * (end.tv_nsec - start.tv_nsec);
}

int main(int count, char** arguments) {
  for (unsigned i = 0; i < sizeof key; ++i) key[i] = i;
  for (unsigned i = 0; i < sizeof message; ++i) message[i] = 0x11 * i;
  const int size = prepare();
  workload();
  if (count > 1) {
    long runs = 1;
    double seconds;
    while ((seconds = seconds_for(runs)) < atof(arguments[1])) runs *= 2;
    printf("%g\n", seconds / runs);
    return 0;
  }
  for (int i = 0; i < size; ++i) printf("%02x", output[i]);
  return 0;
}
