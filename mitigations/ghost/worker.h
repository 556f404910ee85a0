// The thread that makes the noise. It takes no lock, so that a real-time one never waits for the
// program. Calls on one worker must not overlap.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "mitigations/ghost/noise.h"

typedef enum { GT_SLEEPING, GT_RUNNING, GT_ENDING } GT_Mode;

typedef struct {
  const char* base;
  GT_Noise* noise;
  uint64_t rate;
  pthread_t thread;
  // A GT_Mode in the low two bits, under a count that makes each order differ from the last.
  _Atomic uint32_t order;
  _Atomic uint64_t accesses;
} GT_Worker;

// Starts the thread, asleep. Returns 0 or a negated errno.
int GT_worker_start(GT_Worker* worker);
// Returns once noise is flowing.
void GT_worker_run(GT_Worker* worker);
// The thread finishes its burst first.
void GT_worker_sleep(GT_Worker* worker);
void GT_worker_end(GT_Worker* worker);
