#include <mbedtls/aes.h>

#include "workloads/driver.h"

uint8_t key[16] = {0x00, 0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07,
                   0x08, 0x09, 0x0a, 0x0b, 0x0c, 0x0d, 0x0e, 0x0f};
uint8_t message[16] = {0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77,
                       0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff};

// mbedTLS computes its tables when the first key is set.
SET_UP {
  mbedtls_aes_context context;
  mbedtls_aes_init(&context);
  return mbedtls_aes_setkey_enc(&context, (uint8_t[16]){0}, 128) == 0;
}

WORKLOAD(sizeof message) {
  mbedtls_aes_context context;
  mbedtls_aes_init(&context);
  mbedtls_aes_setkey_enc(&context, key, 8 * sizeof key);
  mbedtls_aes_crypt_ecb(&context, MBEDTLS_AES_ENCRYPT, message, output);
}
