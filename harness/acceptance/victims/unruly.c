#include <fcntl.h>
#include <unistd.h>

#include "victim.h"

uint8_t key[16];
int* volatile nowhere;

FUNCTION void crash(void) { *nowhere = key[0]; }

FUNCTION void loop(void) {
  for (;;) sink = key[0];
}

FUNCTION void give_up(void) { abort(); }

FUNCTION void spawn(void) { sink = fork(); }

FUNCTION void exhaust_heap(void) {
  while ((nowhere = malloc(16 << 20))) *nowhere = 1;
}

FUNCTION void exhaust_stack(void) {
  volatile uint8_t frame[4000];
  frame[0] = key[0];
  if (!nowhere) exhaust_stack();
  sink = frame[0];
}

FUNCTION void use_avx(void) { __asm__ volatile("vpaddd %ymm0, %ymm1, %ymm2"); }

#ifdef FILE_NAME
FUNCTION void write_file(void) {
  const int file = open(FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  sink = write(file, key, sizeof key);
}

FUNCTION void remove_file(void) { sink = unlink(FILE_NAME); }
#endif

FUNCTION void print(void) { sink = write(STDOUT_FILENO, "from the victim", 15) + key[0]; }
