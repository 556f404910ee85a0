// Runs multiplexed code on several threads, and from a handler that interrupts it.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static int wrong;

static void count(volatile unsigned times, unsigned* total) {
  while (times--) *total += 3;
}

static void verify(int turns) {
  unsigned total = 1;
  count(turns, &total);
  __atomic_fetch_add(&wrong, total != 1u + 3 * turns, __ATOMIC_RELAXED);
}

static void* repeat(void* unused) {
  for (int i = 0; i < 3000; ++i) verify(i);
  return unused;
}

int main(void) {
  const struct itimerval often = {{0, 500}, {0, 500}};
  pthread_t threads[3];
  signal(SIGALRM, verify);
  setitimer(ITIMER_REAL, &often, 0);
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], 0, repeat, 0);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], 0);
  printf("%d wrong", wrong);
}
