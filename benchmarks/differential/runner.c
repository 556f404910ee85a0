// Prints a line for each of the PROGRAMS, with its result for each key. Every run has its own
// process, and argv[1] milliseconds.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define X(name) unsigned long name(unsigned key);
PROGRAMS
#undef X

static const unsigned kKeys[] = {0, 0xffffffff, 0x9e3779b9, 0x61c88646, 0x0f1e2d3c};

static void run(unsigned long (*program)(unsigned), long milliseconds, unsigned long* result) {
  for (size_t i = 0; i < sizeof kKeys / sizeof *kKeys; ++i) {
    int status;
    if (!fork()) {
      const struct itimerval limit = {{0, 0}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
      setitimer(ITIMER_PROF, &limit, 0);
      *result = program(kKeys[i]);
      _exit(0);
    }
    wait(&status);
    if (status) {
      printf("failed with status %d", status);
      break;
    }
    printf("%lx ", *result);
  }
  printf("\n");
}

int main(int count, char** arguments) {
  unsigned long* result =
      mmap(0, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
#define X(name) run(name, atol(arguments[count - 1]), result);
  PROGRAMS
  return 0;
}
