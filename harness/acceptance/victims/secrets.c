// Ways to say what is secret, and ways in which a secret can miss the code under test.
#define OWN_MAIN
#include <sys/random.h>

#include "seqct.h"
#include "victim.h"

uint8_t key[16], schedule[16];
uint8_t* heap;

FUNCTION void lookup(const volatile uint8_t* byte) { sink = ((volatile uint8_t*)probe)[*byte]; }

FUNCTION void expand(const uint8_t* from) {
  for (int i = 0; i < 16; ++i) schedule[i] = from[i] ^ 0x5c;
}

FUNCTION void use_heap(void) { lookup(heap); }

FUNCTION void use_schedule(void) { lookup(schedule); }

FUNCTION void mark_inside(void) {
  uint8_t local[16] = {0};
  SEQCT_SECRET(local, sizeof local);
  lookup(local);
}

FUNCTION void declassify(void) {
  uint8_t local[16] = {0}, nonce = 0;
  SEQCT_SECRET(local, sizeof local);
  SEQCT_PUBLIC(&nonce, 1);
  uint8_t tag = local[0] ^ nonce;
  SEQCT_DECLASSIFY(&tag, 1);
  lookup(&tag);
  lookup(&nonce);
}

FUNCTION void set_key(void) {
  memcpy(key, "YELLOW SUBMARINE", sizeof key);
  expand(key);
  use_schedule();
}

FUNCTION void generate_key(void) {
  if (getrandom(key, sizeof key, 0) == sizeof key) expand(key);
  use_schedule();
}

int main(void) {
  heap = calloc(16, 1);
#ifdef MARKED
  SEQCT_SECRET(MARKED, 16);
#endif
#ifdef EXPANDED
  expand(EXPANDED);
#endif
  ENTRY();
  return 0;
}
