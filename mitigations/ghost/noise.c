#define _GNU_SOURCE
#include "mitigations/ghost/noise.h"

#include <cpuid.h>
#include <errno.h>
#include <immintrin.h>
#include <sys/random.h>

enum { kLineSize = 64, kLargestRegion = 64 << 20, kShortestTable = 4096, kRdrandTries = 10 };

struct GT_Noise {
  GT_Randomness randomness;
  uint32_t lines;
  uint32_t skew;  // How far into its first line the region begins.
  uint64_t pcg;
  struct random_data rand;
  int32_t rand_state[32];
  uint32_t period;  // Of a precomputed table, which then repeats its first burst.
  uint32_t position;
  uint32_t offsets[];
};

static uint32_t below(uint32_t bound, uint32_t number) { return (uint64_t)number * bound >> 32; }

static uint32_t offset_of(const GT_Noise* noise, uint32_t line) {
  const uint32_t start = line * kLineSize;
  return (start > noise->skew ? start : noise->skew) - noise->skew;
}

// O'Neill's PCG-XSH-RR.
static uint32_t next_pcg(GT_Noise* noise) {
  const uint64_t state = noise->pcg;
  noise->pcg = state * 6364136223846793005u + 1442695040888963407u;
  const uint32_t mixed = (state ^ state >> 18) >> 27, turn = state >> 59;
  return mixed >> turn | mixed << (-turn & 31);
}

static uint32_t next_rand(GT_Noise* noise) {
  int32_t number;
  random_r(&noise->rand, &number);
  return (uint32_t)number << 1;
}

// Another process can drain the hardware's generator, and must not stop the noise by doing so.
__attribute__((target("rdrnd"))) static uint32_t next_rdrand(GT_Noise* noise) {
  unsigned number;
  for (int i = 0; i < kRdrandTries; ++i) {
    if (_rdrand32_step(&number)) return number;
  }
  return next_pcg(noise);
}

static bool has_rdrand(void) {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_RDRND);
}

static int fill_from_kernel(void* buffer, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t got = getrandom((char*)buffer + done, bytes - done, 0);
    if (got < 0 && errno != EINTR) return -errno;
    if (got > 0) done += got;
  }
  return 0;
}

// Independent draws could leave a line out of the table, and so unprotected for good. Whole
// shuffles cannot, and they miss a line in a window no more often than §5.1 assumes.
static int precompute(GT_Noise* noise, const GT_Options* options) {
  uint32_t* const table = noise->offsets;
  if (options->numbers) {
    for (uint32_t i = 0; i < noise->period; ++i) {
      table[i] = options->numbers[i % options->number_count];
    }
  } else {
    const int error = fill_from_kernel(table, noise->period * sizeof *table);
    if (error) return error;
  }
  for (uint32_t* shuffle = table; shuffle < table + noise->period; shuffle += noise->lines) {
    for (uint32_t line = 0; line < noise->lines; ++line) {
      const uint32_t place = shuffle[line] % (line + 1);
      shuffle[line] = shuffle[place];
      shuffle[place] = offset_of(noise, line);
    }
  }
  for (uint32_t i = 0; i < GT_BURST; ++i) table[noise->period + i] = table[i];
  return 0;
}

static int seed(GT_Noise* noise) {
  const int error = fill_from_kernel(&noise->pcg, sizeof noise->pcg);
  initstate_r(next_pcg(noise), (char*)noise->rand_state, sizeof noise->rand_state, &noise->rand);
  return error;
}

int GT_noise_create(GT_Noise** noise, uintptr_t base, size_t bytes, const GT_Options* options) {
  const bool precomputed = options->randomness == GT_PRECOMPUTED;
  if (!base || !bytes || bytes > kLargestRegion || base + bytes < base) return -EINVAL;
  if ((unsigned)options->randomness > GT_RDRAND) return -EINVAL;
  if (!options->numbers != !options->number_count) return -EINVAL;
  if (options->numbers && !precomputed) return -EINVAL;
  if (options->randomness == GT_RDRAND && !has_rdrand()) return -ENOTSUP;

  const uint32_t skew = base % kLineSize, lines = (skew + bytes + kLineSize - 1) / kLineSize;
  const uint32_t period = precomputed ? (kShortestTable + lines - 1) / lines * lines : 0;
  GT_Noise* made = malloc(sizeof *made + (period + GT_BURST) * sizeof *made->offsets);
  if (!made) return -ENOMEM;
  *made = (GT_Noise){options->randomness, lines, skew, .period = period};
  const int error = precomputed ? precompute(made, options) : seed(made);
  if (error) {
    free(made);
  } else {
    *noise = made;
  }
  return error;
}

static inline const uint32_t* draw(GT_Noise* noise, uint32_t (*next)(GT_Noise*)) {
  for (int i = 0; i < GT_BURST; ++i) {
    noise->offsets[i] = offset_of(noise, below(noise->lines, next(noise)));
  }
  return noise->offsets;
}

const uint32_t* GT_noise_next(GT_Noise* noise) {
  if (noise->randomness == GT_RAND) return draw(noise, next_rand);
  if (noise->randomness == GT_PCG) return draw(noise, next_pcg);
  if (noise->randomness == GT_RDRAND) return draw(noise, next_rdrand);
  noise->position += GT_BURST;
  if (noise->position >= noise->period) noise->position -= noise->period;
  return noise->offsets + noise->position;
}
