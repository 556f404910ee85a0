#include <stdint.h>

typedef uint64_t Word;
#define ROUNDS 80
#define SIGMA0(x) (ROTATE(x, 28) ^ ROTATE(x, 34) ^ ROTATE(x, 39))
#define SIGMA1(x) (ROTATE(x, 14) ^ ROTATE(x, 18) ^ ROTATE(x, 41))
#define SMALL_SIGMA0(x) (ROTATE(x, 1) ^ ROTATE(x, 8) ^ (x) >> 7)
#define SMALL_SIGMA1(x) (ROTATE(x, 19) ^ ROTATE(x, 61) ^ (x) >> 6)

#include "sha2.h"
