// One of the two exponentiations of an RSA-4096 signature by the Chinese remainder theorem.
#define LIMBS 32
#define EXPONENT key
#define EXPONENT_BITS 2048

#include "rsa.h"
