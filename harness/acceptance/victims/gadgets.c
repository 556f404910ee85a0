// Spectre victims as a maintainer would write them: nothing trains a predictor or flushes a line,
// and the secret lies far from what is indexed. -DFENCED gives each one's protected twin.
#define OWN_MAIN
#include "seqct.h"
#include "victim.h"

#define SIZE 16
#define LEAK(byte) (sink &= probe[(size_t)(uint8_t)(byte) * 64])

struct request {
  uint16_t tag;
  uint8_t kind, spare;
  int32_t offset;
  uint64_t index;
};

size_t idx, limit = SIZE;
uint32_t narrow;
int32_t signed_index;
uint8_t guess;
struct request request;
uint8_t bytes[SIZE] = {1};
uint32_t words[SIZE] = {1};
uint8_t grid[SIZE][12] = {{1}};
uint8_t padding[1 << 17];
uint8_t secret[32];
uint8_t* heap_secret;
uint8_t* heap_bytes;

// Bounds checks.

FUNCTION void v1_plain(void) {
  if (idx < limit) FENCE(), LEAK(bytes[idx]);
}

FUNCTION static void transmit(uint8_t byte) { LEAK(byte); }

FUNCTION void v1_callee(void) {
  if (idx < limit) FENCE(), transmit(bytes[idx]);
}

// Mispredicting the loop's end reaches the same load, and must not use up the attempts on it.
FUNCTION void v1_counts_down(void) {
  if (idx < limit) {
    for (int64_t i = idx - 1; i >= 0; --i) FENCE(), LEAK(bytes[i]);
  }
}

FUNCTION void v1_shifted(void) {
  if (idx < 4 * limit) FENCE(), LEAK(bytes[idx >> 2]);
}

FUNCTION void v1_words(void) {
  if (idx < limit) FENCE(), LEAK(words[idx] >> 8);
}

FUNCTION void v1_rows(void) {
  if (idx < limit) FENCE(), LEAK(grid[idx][5]);
}

FUNCTION void v1_narrow(void) {
  if (narrow < limit) FENCE(), LEAK(bytes[narrow]);
}

FUNCTION void v1_signed(void) {
  if (signed_index >= 0 && signed_index < (int)limit) FENCE(), LEAK(bytes[signed_index]);
}

FUNCTION void v1_backwards(void) {
  if (idx < limit) FENCE(), LEAK(bytes[SIZE - 1 - idx]);
}

FUNCTION void v1_scrambled(void) {
  const size_t at = __builtin_bswap64(idx) ^ 0x5a5a5a5a5a5a5a5a;
  if (at < limit) FENCE(), LEAK(bytes[at]);
}

FUNCTION void v1_loop(void) {
  if (idx < limit) {
    for (size_t i = idx; i-- > 0;) FENCE(), LEAK(bytes[i]);
  }
}

FUNCTION void v1_mask_test(void) {
  if ((idx & (limit - 1)) == idx)
    FENCE(), LEAK(*(volatile uint8_t*)&bytes[*(volatile size_t*)&idx]);
}

FUNCTION void v1_compare(void) {
  if (idx < limit) {
    FENCE();
    if (bytes[idx] == (guess ^ 0x35)) sink = 1;
  }
}

FUNCTION static int is_safe(size_t at) { return at < limit; }

FUNCTION void v1_helper(void) {
  if (is_safe(idx)) FENCE(), LEAK(bytes[idx]);
}

FUNCTION void v1_field(void) {
  if (request.tag != 0xbeef) return;
  FENCE();
  if (request.index < limit) FENCE(), LEAK(bytes[request.index]);
}

FUNCTION void v1_two_terms(void) {
  const size_t at = request.index + request.offset;
  if (at < limit) FENCE(), LEAK(bytes[at]);
}

FUNCTION void v1_copy(void) {
  uint32_t word;
  if (idx < limit - sizeof word) {
    FENCE();
    memcpy(&word, bytes + idx, sizeof word);
    LEAK(word >> 16);
  }
}

FUNCTION void v1_heap(void) {
  if (idx < limit) FENCE(), LEAK(heap_bytes[idx]);
}

FUNCTION void v1_store(void) {
  if (idx < limit) FENCE(), ((volatile uint8_t*)probe)[bytes[idx] * 64] = 1;
}

// Indirect branches.

FUNCTION static void look_up(const uint8_t* byte) { FENCE(), LEAK(*byte); }
FUNCTION static void ignore(const uint8_t* byte) { __asm__ volatile("" ::"r"(byte)); }

static void (*volatile handler)(const uint8_t*);
static const uint8_t* volatile argument;

FUNCTION void v2_from_start_up(void) {
  handler(argument);
  sink = 0;
}

static void (*volatile handlers[2])(const uint8_t*) = {look_up, ignore};
static const uint8_t* volatile arguments[2] = {bytes, secret};

FUNCTION void v2_other_input(void) {
  handlers[guess & 1](arguments[guess & 1]);
  sink = 0;
}

// Store bypass. Each store makes the value safe, and the load after it gets the old one.

volatile size_t slot;
volatile uint8_t scratch[32];
const uint8_t* volatile pointer;
uint8_t* volatile alias;
volatile struct {
  uint8_t key;
  uint8_t* data;
} context;

FUNCTION void v4_erased(void) {
  *(volatile uint8_t*)secret = 0;
  FENCE(), LEAK(*(volatile uint8_t*)secret);
}

FUNCTION void v4_through_alias(void) {
  alias[3] = 0;
  FENCE(), LEAK(((volatile uint8_t*)secret)[3]);
}

FUNCTION void v4_masked_index(void) {
  slot = idx;
  FENCE();
  slot &= SIZE - 1;
  FENCE(), LEAK(bytes[slot]);
}

// The first store's data comes too late for a load that runs as early as it can.
FUNCTION void v4_between_two_stores(void) {
  volatile size_t spilled = idx;
  slot = spilled;
  slot = idx & (SIZE - 1);
  FENCE(), LEAK(bytes[slot]);
}

FUNCTION static void erase(void) { *(volatile uint8_t*)secret = 0; }

FUNCTION void v4_erased_twice(void) {
  erase();
  erase();
  FENCE(), LEAK(*(volatile uint8_t*)secret);
}

FUNCTION void v4_index_replaced_twice(void) {
  slot = idx;
  slot = 0;
  slot = 1;
  FENCE(), LEAK(bytes[slot]);
}

// A later store to the same word hides the one that the load bypasses.
FUNCTION void v4_neighbour(void) {
  erase();
  ((volatile uint8_t*)secret)[1] = 0;
  FENCE(), LEAK(*(volatile uint8_t*)secret);
}

FUNCTION void v4_pointer(void) {
  pointer = secret;
  pointer = bytes;
  FENCE(), LEAK(*pointer);
}

FUNCTION void v4_copy_erased(void) {
  scratch[0] = secret[0];
  scratch[0] = 0;
  FENCE(), LEAK(scratch[0]);
}

FUNCTION void v4_wiped(void) {
  for (int i = 0; i < 32; ++i) scratch[i] = secret[i];
  FENCE();
  for (int i = 0; i < 32; ++i) FENCE(), scratch[i] = 0;
  FENCE(), LEAK(scratch[31]);
}

FUNCTION void v4_field(void) {
  context.key = secret[7];
  context.key = guess;
  FENCE(), LEAK(context.key);
}

FUNCTION void v4_local(void) {
  volatile uint8_t local = secret[1];
  local = 1;
  FENCE(), LEAK(local);
}

FUNCTION static void reset(void) { slot = 0; }

FUNCTION void v4_callee_stores(void) {
  slot = idx;
  reset();
  FENCE(), LEAK(bytes[slot]);
}

FUNCTION void v4_branch(void) {
  scratch[1] = secret[2];
  scratch[1] = 0;
  FENCE();
  if (scratch[1] & 1) sink = 1;
}

FUNCTION void v4_wide_store(void) {
  *(volatile uint64_t*)heap_secret = 0;
  FENCE(), LEAK(((volatile uint8_t*)heap_secret)[5]);
}

FUNCTION void v4_heap_pointer(void) {
  context.data = heap_secret;
  context.data = heap_bytes;
  FENCE(), LEAK(context.data[2]);
}

// These need no fence.

FUNCTION void masked(void) { LEAK(bytes[idx & (SIZE - 1)]); }

FUNCTION void clamped(void) {
  size_t at = idx, keep = -(size_t)(at < limit);
  __asm__("" : "+r"(keep));
  LEAK(bytes[at & keep]);
}

// The tests choose a victim with --entry, and the others are never observed.
int main(void) {
  heap_bytes = calloc(SIZE, 1);
  heap_secret = calloc(1 << 20, 1);
  SEQCT_BYSTANDER(heap_secret, 32);
  alias = secret;
  handler = look_up, argument = bytes;
  void (*const volatile victims[])(void) = {v1_plain,
                                            v1_callee,
                                            v1_shifted,
                                            v1_words,
                                            v1_rows,
                                            v1_narrow,
                                            v1_signed,
                                            v1_backwards,
                                            v1_scrambled,
                                            v1_loop,
                                            v1_mask_test,
                                            v1_compare,
                                            v1_helper,
                                            v1_field,
                                            v1_two_terms,
                                            v1_copy,
                                            v1_heap,
                                            v1_store,
                                            v2_from_start_up,
                                            v2_other_input,
                                            v4_erased,
                                            v4_through_alias,
                                            v4_masked_index,
                                            v4_pointer,
                                            v4_copy_erased,
                                            v4_wiped,
                                            v4_field,
                                            v4_local,
                                            v4_callee_stores,
                                            v4_branch,
                                            v4_wide_store,
                                            v4_heap_pointer,
                                            v1_counts_down,
                                            v4_neighbour,
                                            v4_erased_twice,
                                            v4_index_replaced_twice,
                                            v4_between_two_stores,
                                            masked,
                                            clamped};
  for (size_t i = 0; i < sizeof victims / sizeof *victims; ++i) victims[i]();
  handler = ignore, argument = secret;
  v2_from_start_up();
}
