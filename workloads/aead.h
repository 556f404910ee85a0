// The inputs of the published vectors that the authenticated ciphers share.
#pragma once

#include <stdint.h>

#include "workloads/driver.h"

enum { kTagBytes = 16 };

#ifdef AES_GCM
// Test case 14 of McGrew and Viega's specification of GCM.
uint8_t key[32], nonce[12], message[16];
static const uint8_t header[1];
enum { kHeaderBytes = 0 };
#else
// RFC 8439, section 2.8.2.
uint8_t key[32] = {0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87, 0x88, 0x89, 0x8a,
                   0x8b, 0x8c, 0x8d, 0x8e, 0x8f, 0x90, 0x91, 0x92, 0x93, 0x94, 0x95,
                   0x96, 0x97, 0x98, 0x99, 0x9a, 0x9b, 0x9c, 0x9d, 0x9e, 0x9f};
uint8_t nonce[12] = {0x07, 0, 0, 0, 0x40, 0x41, 0x42, 0x43, 0x44, 0x45, 0x46, 0x47};
uint8_t message[114] =
    "Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the future, "
    "sunscreen would be it.";
static const uint8_t header[] = {0x50, 0x51, 0x52, 0x53, 0xc0, 0xc1,
                                 0xc2, 0xc3, 0xc4, 0xc5, 0xc6, 0xc7};
enum { kHeaderBytes = sizeof header };
#endif

uint8_t ciphertext[sizeof message];
