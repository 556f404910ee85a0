// Makes an SLH-DSA-SHA2-128f key pair, which computes every one-time key of the top tree from the
// secret seed. A signature does that for 22 trees.
#include "workloads/driver.h"
#include "workloads/evp_key.h"

enum { kPublicKeyBytes = 32 };

// The secret seed, the key that randomises messages, and the public seed: 16 bytes each.
uint8_t seed[48] = {0xae, 0xd6, 0xf6, 0xf5, 0xc5, 0x40, 0x8b, 0xbf, 0xfa, 0x11, 0x36, 0xbc,
                    0x90, 0x49, 0xa7, 0x01, 0x4d, 0x4c, 0xe0, 0x71, 0x1e, 0x17, 0x6a, 0x0c,
                    0x8a, 0x02, 0x35, 0x08, 0xa6, 0x92, 0xc2, 0x07, 0x74, 0xd9, 0x8d, 0x50,
                    0x00, 0xaf, 0x53, 0xb9, 0x8f, 0x36, 0x38, 0x9a, 0x12, 0x92, 0xbe, 0xd3};

// OpenSSL builds its tables of algorithms on first use.
SET_UP {
  return EVP_KEYMGMT_fetch(NULL, "SLH-DSA-SHA2-128f", NULL) && EVP_MD_fetch(NULL, "SHA256", NULL) &&
         EVP_MAC_fetch(NULL, "HMAC", NULL);
}

WORKLOAD(kPublicKeyBytes) {
  EVP_PKEY* key = key_from("SLH-DSA-SHA2-128f", seed, sizeof seed);
  size_t size = sizeof output;
  EVP_PKEY_get_raw_public_key(key, output, &size);
  EVP_PKEY_free(key);
}
