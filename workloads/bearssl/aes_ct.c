#include <bearssl.h>
#include <string.h>

#include "workloads/driver.h"

uint8_t key[16] = {0x00, 0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07,
                   0x08, 0x09, 0x0a, 0x0b, 0x0c, 0x0d, 0x0e, 0x0f};
uint8_t message[16] = {0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77,
                       0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff};

static void encrypt(void* data, size_t size) {
  br_aes_ct_cbcenc_keys keys;
  uint8_t iv[16] = {0};
  br_aes_ct_cbcenc_init(&keys, key, sizeof key);
  br_aes_ct_cbcenc_run(&keys, iv, data, size);
}

// One block of CBC with a zero IV is the bare cipher.
WORKLOAD(sizeof message) { encrypt(memcpy(output, message, sizeof message), sizeof output); }

TIMED { encrypt(timed_message, sizeof timed_message); }
