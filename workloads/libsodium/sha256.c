#include <sodium.h>

#include "workloads/driver.h"

char message[56] = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";

SET_UP { return sodium_init() == 0; }

WORKLOAD(crypto_hash_sha256_BYTES) {
  crypto_hash_sha256(output, (const uint8_t*)message, sizeof message);
}

TIMED { crypto_hash_sha256(timed_message, timed_message, sizeof timed_message); }
