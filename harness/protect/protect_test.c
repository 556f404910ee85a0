// Each entry function leaks `key` in one way.
#include <stdint.h>
#include <stdlib.h>

#define FUNCTION __attribute__((noipa)) void
#define TABLE(name, bytes) _Alignas(64) volatile uint8_t name[bytes] = {1}

_Alignas(8) uint8_t key[8] = {1, 2, 3, 4, 5, 6, 7, 8};
uint8_t nonce;
volatile uint64_t sink = 1;
volatile uint8_t* on_heap;
TABLE(sbox, 1024);
TABLE(by_nonce, 256);
TABLE(only_if_set, 128);
TABLE(always, 128);

FUNCTION look_up(void) { sink = sbox[key[0]] + by_nonce[nonce]; }
FUNCTION look_up_on_heap(void) { sink = on_heap[4 * key[0]]; }
FUNCTION look_up_rarely(void) { sink = sbox[512 * (*(volatile uint32_t*)key == 0x5ec7c0de)]; }
FUNCTION mix(void) { sink = key[0] ^ key[1]; }
FUNCTION divide(void) { sink = *(volatile uint64_t*)key / sink; }

FUNCTION multiply(void) { sink = only_if_set[0]; }
FUNCTION square(void) { sink = always[0]; }
FUNCTION exponentiate(void) {
  for (int bit = 0; bit < 8; ++bit) {
    square();
    if (key[0] >> bit & 1) multiply();
  }
}

int main(void) {
  on_heap = calloc(1024, 1);
  divide();
  look_up();
  look_up_on_heap();
  look_up_rarely();
  mix();
  exponentiate();
}
