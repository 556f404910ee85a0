#include <openssl/evp.h>

#include "workloads/driver.h"

uint8_t scalar[32] = {0xa5, 0x46, 0xe3, 0x6b, 0xf0, 0x52, 0x7c, 0x9d, 0x3b, 0x16, 0x15,
                      0x4b, 0x82, 0x46, 0x5e, 0xdd, 0x62, 0x14, 0x4c, 0x0a, 0xc1, 0xfc,
                      0x5a, 0x18, 0x50, 0x6a, 0x22, 0x44, 0xba, 0x44, 0x9a, 0xc4};
uint8_t point[32] = {0xe6, 0xdb, 0x68, 0x67, 0x58, 0x30, 0x30, 0xdb, 0x35, 0x94, 0xc1,
                     0xa4, 0x24, 0xb1, 0x5f, 0x7c, 0x72, 0x66, 0x24, 0xec, 0x26, 0xb3,
                     0x35, 0x3b, 0x10, 0xa9, 0x03, 0xa6, 0xd0, 0xab, 0x1c, 0x4c};

static EVP_PKEY* peer;

static int derive(uint8_t shared[32]) {
  size_t length = 32;
  EVP_PKEY* own = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, scalar, sizeof scalar);
  EVP_PKEY_CTX* context = EVP_PKEY_CTX_new(own, NULL);
  const int derived = EVP_PKEY_derive_init(context) > 0 &&
                      EVP_PKEY_derive_set_peer(context, peer) > 0 &&
                      EVP_PKEY_derive(context, shared, &length) > 0;
  EVP_PKEY_CTX_free(context);
  EVP_PKEY_free(own);
  return derived;
}

// OpenSSL builds its tables of algorithms on first use.
SET_UP {
  uint8_t unused[32];
  peer = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, point, sizeof point);
  return peer && derive(unused);
}

WORKLOAD(32) { derive(output); }
