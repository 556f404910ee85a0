#include <bearssl.h>
#include <string.h>

#include "workloads/driver.h"

char message[56] = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";

static void hash(const void* data, size_t size, uint8_t* digest) {
  br_sha256_context context;
  br_sha256_init(&context);
  br_sha256_update(&context, data, size);
  br_sha256_out(&context, digest);
}

WORKLOAD(br_sha256_SIZE) { hash(message, sizeof message, output); }

TIMED { hash(timed_message, sizeof timed_message, timed_message); }
