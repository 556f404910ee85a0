// Raises the start of the message to EXPONENT, modulo the message's second half made odd.
#include "montgomery.h"

int prepare(void) {
  message[512] |= 1;
  set_modulus(message + 512);
  return sizeof(Number);
}

void workload(void) {
  Number base, result;
  memcpy(base, message, sizeof base);
  multiply(base, base, r_squared);
  power(result, base, EXPONENT, EXPONENT_BITS);
  multiply(result, result, unit);
  memcpy(output, result, sizeof result);
}
