#include <openssl/evp.h>

#include "workloads/driver.h"

char message[56] = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";

static EVP_MD* sha256;

SET_UP { return (sha256 = EVP_MD_fetch(NULL, "SHA256", NULL)) != NULL; }

WORKLOAD(32) { EVP_Digest(message, sizeof message, output, NULL, sha256, NULL); }

TIMED { EVP_Digest(timed_message, sizeof timed_message, timed_message, NULL, sha256, NULL); }
