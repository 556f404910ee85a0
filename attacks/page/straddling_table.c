// The first S-box layer of AES. The linker happens to put a page boundary inside the table.
#include <stdint.h>

#include "tables.h"

__asm__(".pushsection .rodata.straddling,\"a\"\n.balign 4096\n.skip 4096 - 93\n.popsection");
static const uint8_t sbox[256]
    __attribute__((section(".rodata.straddling"), aligned(1))) = {AES_SBOX};

uint8_t key[16], message[16];
volatile uint8_t output[16];

__attribute__((noipa)) void workload(void) {
  for (int i = 0; i < 16; ++i) output[i] = sbox[key[i] ^ message[i]];
}

int main(void) { workload(); }
