// Ghost Thread (Brotzman et al., CODASPY 2021): threads that read random lines of a sensitive
// region, so that an attacker who shares their cache cannot tell which lines the program used.
//
//   int id = GT_add(sbox, 256, sizeof *sbox);
//   if (id < 0) fail(strerror(-id));
//   encrypt();
//   GT_stop(id);
//
// For x86-64 Linux. Any thread may call these functions. Each returns a negated errno on failure:
// -ESRCH if `id` is not a ghost thread of this process.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  GT_BEST_PRIORITY,  // Real-time if allowed. GT_status tells whether it was.
  GT_REAL_TIME,      // Real-time, or fail.
  GT_NORMAL,
} GT_Priority;

typedef enum {
  GT_PRECOMPUTED,  // Shuffles of the region's lines, made once and repeated.
  GT_RAND,         // The generator of the C library's rand(), with a state of its own.
  GT_PCG,
  GT_RDRAND,
} GT_Randomness;

// All zeros is the default.
typedef struct {
  GT_Priority priority;
  // Mean accesses per second, or 0 for as many as possible. A limited thread sleeps between runs of
  // 2^20 accesses, and protects nothing while it sleeps.
  uint64_t rate;
  GT_Randomness randomness;
  // For GT_PRECOMPUTED: your own random numbers, in place of the kernel's. Read during the call.
  const uint32_t* numbers;
  size_t number_count;
  // Whether to run on `cpu`, rather than on any of the caller's CPUs but its current one.
  bool pinned;
  unsigned cpu;
} GT_Options;

typedef struct {
  uint64_t accesses;
  bool paused;
  bool real_time;
  // Why GT_BEST_PRIORITY is not real-time: EPERM, or EBUSY if no CPU could be spared. Otherwise 0.
  int real_time_error;
} GT_Status;

// Protects `count` elements of `size` bytes, which must stay readable until GT_stop. Returns an
// identifier once noise is flowing, or:
//   -EINVAL   the region is empty or above 64 MiB, or an option is invalid;
//   -EPERM    GT_REAL_TIME was refused;
//   -EBUSY    no CPU could run the thread beside the caller;
//   -ENOTSUP  this processor has no RDRAND.
int GT_add(const void* base, size_t count, size_t size);
int GT_add_with(const void* base, size_t count, size_t size, const GT_Options* options);

// These nest, so that one caller's pause never exposes another: the thread sleeps only once GT_add
// and every GT_unpause have been matched by a GT_pause. One pause more gives -EALREADY.
int GT_pause(int id);
// Returns 0 only once noise is flowing.
int GT_unpause(int id);

// Returns once the thread has ended.
int GT_stop(int id);

int GT_status(int id, GT_Status* status);

#ifdef __cplusplus
}
#endif
