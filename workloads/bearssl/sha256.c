#include <bearssl.h>
#include <string.h>

#include "workloads/driver.h"

char message[56] = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";

WORKLOAD(br_sha256_SIZE) {
  br_sha256_context context;
  br_sha256_init(&context);
  br_sha256_update(&context, message, sizeof message);
  br_sha256_out(&context, output);
}
