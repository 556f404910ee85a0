#include <bearssl.h>
#include <string.h>

#include "workloads/driver.h"

uint8_t key[8] = {0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef};
uint8_t iv[8] = {0x12, 0x34, 0x56, 0x78, 0x90, 0xab, 0xcd, 0xef};
char message[24] = "Now is the time for all ";

static void encrypt(void* data, size_t size) {
  br_des_ct_cbcenc_keys keys;
  br_des_ct_cbcenc_init(&keys, key, sizeof key);
  br_des_ct_cbcenc_run(&keys, iv, data, size);
}

WORKLOAD(sizeof message) { encrypt(memcpy(output, message, sizeof message), sizeof output); }

TIMED { encrypt(timed_message, sizeof timed_message); }
