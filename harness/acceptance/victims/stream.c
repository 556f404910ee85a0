#include "victim.h"

uint8_t key[16], message[256][16];
uint8_t blocks = 3;
volatile uint32_t rounds = 10;

FUNCTION void encrypt_block(uint8_t* block) {
  for (uint32_t round = 0, count = rounds; round < count; ++round) {
    for (volatile int i = 0; i < 4; ++i) block[i] = block[i] * 5 + (key[i] ^ round);
  }
}

FUNCTION void one_block(void) { encrypt_block(message[0]); }

FUNCTION void stream(void) {
  for (int i = 0; i <= blocks % 8; ++i) encrypt_block(message[i]);
}

// Nearly every request is in bounds, so two profile inputs agree on the check.
uint8_t request;
uint8_t array[16];
volatile size_t limit = 16;

FUNCTION void rarely_rejects(void) {
  volatile size_t is_rare = request == 9;
  const size_t index = is_rare * ((uintptr_t)key - (uintptr_t)array);
  FLUSH(&limit);
  if (index < limit) sink = probe[array[index] * 64];
}
