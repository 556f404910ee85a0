// Ways to say what is secret, and ways in which a secret can miss the code under test.
#define OWN_MAIN
#include <sys/random.h>

#include "seqct.h"
#include "victim.h"

uint8_t key[16], schedule[16];
_Thread_local uint8_t thread_key[16];
uint8_t* heap;

FUNCTION void lookup(const volatile uint8_t* byte) { sink = ((volatile uint8_t*)probe)[*byte]; }

FUNCTION void expand(const uint8_t* from) {
  for (int i = 0; i < 16; ++i) schedule[i] = from[i] ^ 0x5c;
}

FUNCTION void use_heap(void) { lookup(heap); }

FUNCTION void use_schedule(void) { lookup(schedule); }

FUNCTION void use_key(void) { sink = key[0]; }

FUNCTION void use_both(void) { use_key(), use_schedule(); }

FUNCTION void use_argument(uint8_t byte) { use_key(), lookup(&byte); }

FUNCTION void expand_again(void) {
  expand(key);
  sink = schedule[0];
}

// No data flows from the key to the schedule.
FUNCTION void expand_by_branches(const volatile uint8_t* from) {
  for (int i = 0; i < 16; ++i) {
    if (from[i] & 1) ((volatile uint8_t*)schedule)[i] = 64;
  }
}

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

FUNCTION void set_short_key(void) {
  memcpy(key, "DES key!", 8);
  for (int i = 0; i < 8; ++i) lookup(&key[i]);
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
#ifdef BRANCHES
  memset(key, 0xff, sizeof key);
  expand_by_branches(key);
#endif
#ifdef ARGUMENT
  use_argument(key[1]);
#endif
  ENTRY();
  return 0;
}
