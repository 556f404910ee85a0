// Keeps the list of ghost threads, and gives each a CPU on which it can run beside its caller.
#define _GNU_SOURCE
#include "mitigations/ghost/ghost_thread.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>

#include "mitigations/ghost/worker.h"

typedef struct Ghost {
  struct Ghost* next;
  int id;
  uint64_t users;  // Unpauses, and the GT_add, that no pause has matched.
  bool pinned;
  bool real_time;
  int real_time_error;
  cpu_set_t allowed;
  cpu_set_t cpus;  // Where it runs now. A real-time thread has one CPU to itself.
  GT_Worker worker;
} Ghost;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Ghost* ghosts;
static int last_id;  // Never reused, so that a stale identifier cannot pause another's thread.
static int cancel_state;

// A caller that was cancelled while waiting for a worker would keep the mutex for ever.
static void lock(void) {
  int before;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  pthread_mutex_lock(&mutex);
  cancel_state = before;
}

static void unlock(void) {
  const int before = cancel_state;
  pthread_mutex_unlock(&mutex);
  pthread_setcancelstate(before, NULL);
}

static void release(Ghost* ghost) {
  free(ghost->worker.noise);
  free(ghost);
}

// A child of fork has none of the threads, and must be told so.
static void forget_ghosts(void) {
  while (ghosts) {
    Ghost* const ghost = ghosts;
    ghosts = ghost->next;
    release(ghost);
  }
  unlock();
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock, unlock, forget_ghosts);
}

static Ghost** link_to(int id) {
  Ghost** link = &ghosts;
  while (*link && (*link)->id != id) link = &(*link)->next;
  return link;
}

static void subtract(cpu_set_t* cpus, const cpu_set_t* others) {
  CPU_OR(cpus, cpus, others);
  CPU_XOR(cpus, cpus, others);
}

// `cpus`, less those that real-time threads other than `ghost` hold.
static cpu_set_t unclaimed(cpu_set_t cpus, const Ghost* ghost) {
  for (const Ghost* other = ghosts; other; other = other->next) {
    if (other != ghost && other->real_time) subtract(&cpus, &other->cpus);
  }
  return cpus;
}

static bool would_starve_another(int cpu, const Ghost* ghost) {
  for (const Ghost* other = ghosts; other; other = other->next) {
    if (other == ghost || other->real_time) continue;
    const cpu_set_t left = unclaimed(other->cpus, ghost);
    if (CPU_COUNT(&left) == 1 && CPU_ISSET(cpu, &left)) return true;
  }
  return false;
}

static cpu_set_t callers_cpus(const Ghost* ghost) {
  cpu_set_t cpus = {0};
  sched_getaffinity(0, sizeof cpus, &cpus);
  return unclaimed(cpus, ghost);
}

// Noise on the caller's own CPU would take turns with it, and so hide nothing (§4.4.2).
static int place(Ghost* ghost, bool real_time) {
  cpu_set_t cpus = unclaimed(ghost->allowed, ghost);
  const cpu_set_t callers = callers_cpus(ghost);
  if (CPU_COUNT(&callers) == 1) {
    subtract(&cpus, &callers);
  } else if (!ghost->pinned) {
    CPU_CLR(sched_getcpu(), &cpus);
  }
  if (real_time) {
    int cpu = CPU_SETSIZE - 1;
    while (cpu >= 0 && (!CPU_ISSET(cpu, &cpus) || would_starve_another(cpu, ghost))) --cpu;
    CPU_ZERO(&cpus);
    if (cpu >= 0) CPU_SET(cpu, &cpus);
  }
  if (!CPU_COUNT(&cpus)) return -EBUSY;
  const int error = pthread_setaffinity_np(ghost->worker.thread, sizeof cpus, &cpus);
  if (!error) ghost->cpus = cpus;
  return -error;
}

static int set_policy(Ghost* ghost, int policy) {
  // The lowest real-time priority outranks every normal task, and leaves the kernel's threads be.
  const struct sched_param parameters = {sched_get_priority_min(policy)};
  return -pthread_setschedparam(ghost->worker.thread, policy, &parameters);
}

static int schedule(Ghost* ghost, GT_Priority priority) {
  if (priority != GT_NORMAL) {
    int error = place(ghost, true);
    if (!error) error = set_policy(ghost, SCHED_FIFO);
    ghost->real_time = !error;
    ghost->real_time_error = -error;
    if (!error || priority == GT_REAL_TIME) return error;
  }
  // The thread has inherited the caller's policy.
  const int inherited = sched_getscheduler(0);
  const int error =
      inherited == SCHED_FIFO || inherited == SCHED_RR ? set_policy(ghost, SCHED_OTHER) : 0;
  return error ? error : place(ghost, false);
}

static int start(Ghost* ghost, const GT_Options* options) {
  if (last_id == INT_MAX) return -EAGAIN;
  if (options->pinned) {
    CPU_SET(options->cpu, &ghost->allowed);
  } else if (sched_getaffinity(0, sizeof ghost->allowed, &ghost->allowed)) {
    return -errno;
  }
  int error = GT_worker_start(&ghost->worker);
  if (error) return error;
  if ((error = schedule(ghost, options->priority))) {
    GT_worker_end(&ghost->worker);
    return error;
  }
  GT_worker_run(&ghost->worker);
  ghost->next = ghosts;
  ghosts = ghost;
  return ghost->id = ++last_id;
}

int GT_add(const void* base, size_t count, size_t size) {
  return GT_add_with(base, count, size, NULL);
}

int GT_add_with(const void* base, size_t count, size_t size, const GT_Options* options) {
  static const GT_Options defaults;
  if (!options) options = &defaults;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || (unsigned)options->priority > GT_NORMAL ||
      options->cpu >= CPU_SETSIZE || (options->cpu && !options->pinned)) {
    return -EINVAL;
  }
  Ghost* const ghost = malloc(sizeof *ghost);
  if (!ghost) return -ENOMEM;
  *ghost = (Ghost){
      .users = 1, .pinned = options->pinned, .worker = {.base = base, .rate = options->rate}};
  lock();
  int result = GT_noise_create(&ghost->worker.noise, (uintptr_t)base, bytes, options);
  if (!result) result = start(ghost, options);
  unlock();
  if (result < 0) release(ghost);
  return result;
}

int GT_pause(int id) {
  lock();
  Ghost* const ghost = *link_to(id);
  const int error = !ghost ? -ESRCH : !ghost->users ? -EALREADY : 0;
  if (!error && --ghost->users == 0) GT_worker_sleep(&ghost->worker);
  unlock();
  return error;
}

int GT_unpause(int id) {
  lock();
  Ghost* const ghost = *link_to(id);
  int error = ghost ? 0 : -ESRCH;
  if (!error && CPU_ISSET(sched_getcpu(), &ghost->cpus)) error = place(ghost, ghost->real_time);
  if (!error) {
    ++ghost->users;
    GT_worker_run(&ghost->worker);
  }
  unlock();
  return error;
}

int GT_stop(int id) {
  lock();
  Ghost** const link = link_to(id);
  Ghost* const ghost = *link;
  const int error = ghost ? 0 : -ESRCH;
  if (ghost) {
    *link = ghost->next;
    GT_worker_end(&ghost->worker);
    release(ghost);
  }
  unlock();
  return error;
}

int GT_status(int id, GT_Status* status) {
  if (!status) return -EINVAL;
  lock();
  const Ghost* const ghost = *link_to(id);
  if (ghost) {
    *status = (GT_Status){ghost->worker.accesses, !ghost->users, ghost->real_time,
                          ghost->real_time_error};
  }
  unlock();
  return ghost ? 0 : -ESRCH;
}
