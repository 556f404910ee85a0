// RSA-4096 with the public exponent 65537.
#define LIMBS 64
#define EXPONENT (const uint8_t[]){1, 0, 1}
#define EXPONENT_BITS 17

#include "rsa.h"
