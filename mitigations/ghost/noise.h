// Chooses the bytes that a ghost thread reads: every line of its region equally often (§4.4.4).
#pragma once

#include <stdlib.h>

#include "mitigations/ghost/ghost_thread.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { GT_BURST = 256 };

typedef struct GT_Noise GT_Noise;

// Returns 0 or a negated errno. Release `*noise` with free().
int GT_noise_create(GT_Noise** noise, uintptr_t base, size_t bytes, const GT_Options* options);

// GT_BURST offsets into the region, valid until the next call.
const uint32_t* GT_noise_next(GT_Noise* noise);

#ifdef __cplusplus
}
#endif
