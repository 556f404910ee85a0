// `add` may write through its pointer only if the key says so. Here it never does, while another
// thread counts in that memory.
#include <pthread.h>
#include <stdio.h>

void add(unsigned key, unsigned* counts);

enum { kTurns = 5000000 };
static unsigned counts[3];
static int finished;

static void* count(void* unused) {
  for (int i = 0; i < kTurns; ++i) __atomic_fetch_add(&counts[i % 3], 1, __ATOMIC_RELAXED);
  __atomic_store_n(&finished, 1, __ATOMIC_RELEASE);
  return unused;
}

int main(void) {
  pthread_t owner;
  pthread_create(&owner, 0, count, 0);
  while (!__atomic_load_n(&finished, __ATOMIC_ACQUIRE)) add(0, counts);
  pthread_join(owner, 0);
  printf("%u lost", kTurns - counts[0] - counts[1] - counts[2]);
}
