// Leaks that a test finds only if it looks everywhere, and correct code that resembles them.
#define OWN_MAIN
#include <cpuid.h>
#include <emmintrin.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "seqct.h"
#include "victim.h"

#define LOOK_UP(byte) (sink = ((volatile uint8_t*)probe)[(uint8_t)(byte) * 64])

uint8_t key[32], message[96], output[96], header[24];
uint32_t length = 16;
double scale;
volatile double real;
volatile uint32_t modulus = 3329, remainder_;
int ready, calls;
uint64_t generator, peer[1024], *cursor;
uint8_t pool[4096];
static const uint8_t fixed[16] __attribute__((used)) = {9, 1};

// Public inputs that decide the path.

FUNCTION void exact_length(void) { length == 0x1234567 ? LOOK_UP(key[0]) : (sink = key[0]); }

FUNCTION void magic_header(void) {
  static volatile size_t size = 6;
  memcmp(header + 3, "SEALED", size) ? (sink = key[0]) : LOOK_UP(key[0]);
}

FUNCTION void two_conditions(void) {
  (length * 3 + 7 == 3000007) & (header[9] == 0x91) ? LOOK_UP(key[0]) : (sink = key[0]);
}

FUNCTION void dispatch(void) {
  switch (length) {
    case 700:
      sink = key[1];
      break;
    case 701:
      output[0] = key[2];
      break;
    case 702:
      output[1] = 5;
      break;
    case 703:
      LOOK_UP(key[0]);
      break;
    case 704:
      output[3] ^= key[0];
      break;
    case 705:
      output[4] += 2;
      break;
    default:
      sink = key[0];
  }
}

FUNCTION void rejects_most_keys(void) {
  if (length == 77 && memcmp(key, "a valid prefix", 14)) abort();
  sink = key[0];
}

FUNCTION void hashed_condition(void) {
  uint64_t hash = length;
  for (int i = 0; i < 4; ++i) hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + 1;
  sink = key[0];
  if (hash == 1) sink = 0;
}

FUNCTION void unbounded_length(void) {
  for (uint32_t i = 0; i < length; ++i) ((volatile uint8_t*)output)[i] = message[i] ^ key[i % 32];
}

// Secrets that are not used.

FUNCTION void not_ready(void) {
  if (ready) LOOK_UP(key[0]);
}

FUNCTION void folded(void) { LOOK_UP(fixed[0]); }

FUNCTION void one_byte_replaced(void) {
  sink = key[1];
  *(volatile uint8_t*)key = 4;
  LOOK_UP(*(volatile uint8_t*)key);
}

FUNCTION void updated_in_place(void) {
  for (int round = 0; round < 2; ++round) *(volatile uint8_t*)key += 1;
}

// Other channels.

FUNCTION void write_length(void) { sink = write(1, output, key[0] % 64); }

FUNCTION void write_secret_bytes(void) { sink = write(1, key, sizeof key) ^ key[0]; }

FUNCTION void float_multiply(void) { real = key[0] * 0.37; }

FUNCTION void float_move(void) {
  _mm_storeu_ps(
      (float*)output,
      _mm_xor_ps(_mm_shuffle_ps(_mm_loadu_ps((float*)key), _mm_setzero_ps(), 27), _mm_set1_ps(1)));
  real = length * 0.37;
}

FUNCTION void rounding_mode(void) {
  _mm_setcsr(0x1f80 | (key[0] & 3) << 13);
  real = scale + 0.3;
  _mm_setcsr(0x1f80);
}

FUNCTION void exception_flags(void) {
  double value;
  memcpy(&value, key, sizeof value);
  _mm_setcsr(0x1f80);
  real = value * value;
  if (_mm_getcsr() & 8) sink = 1;
}

FUNCTION void popped_flags(void) {
  uint64_t flags = (key[0] & 1) << 21;  // The ID flag, which nothing else writes.
  __asm__ volatile("sub $128, %%rsp; push %0; popf; cld; xor %0, %0; pushf; pop %0; add $128, %%rsp"
                   : "+r"(flags)::"cc");
  LOOK_UP(flags >> 21);
}

FUNCTION void same_quotient_size(void) { remainder_ = (0x40000 | key[0]) % modulus; }

// Randomness.

FUNCTION void drawn_nonce(void) {
  uint8_t nonce;
  if (getrandom(&nonce, 1, 0) == 1) LOOK_UP(nonce);
  sink = key[0];
}

FUNCTION void nonce_from_device(void) {
  uint64_t nonce;
  if (read(open("/dev/urandom", O_RDONLY), &nonce, 8) == 8) LOOK_UP(nonce);
  sink = key[0];
}

FUNCTION void two_draws(void) {
  uint64_t nonces[2], first;
  if (getrandom(nonces, 8, GRND_NONBLOCK) != 8) return;
  first = nonces[0];
  if (getrandom(nonces, 8, GRND_NONBLOCK) != 8) return;
  LOOK_UP(first ^ nonces[0]);
  sink = key[0];
}

static uint64_t draw(void) { return generator = generator * 6364136223846793005 + 1; }

FUNCTION void seeded_nonce(void) { LOOK_UP(draw() >> 56), sink = key[0]; }

FUNCTION void seeded_and_careful(void) { sink = draw() ^ key[0]; }

FUNCTION void checks_public_key(void) {
  if (peer[512] & 1) sink = 1;
  sink = key[0];
}

FUNCTION void takes_from_pool(void) { LOOK_UP(pool[1000]), sink = key[0]; }

FUNCTION void takes_at_cursor(void) { LOOK_UP(peer[512 + (*cursor)++]), sink = key[0]; }

FUNCTION void mixes_with_counter(void) { LOOK_UP(peer[512] ^ ++*cursor), sink = key[0]; }

FUNCTION void leaks_on_intel(void) {
  unsigned highest, vendor[3];
  __cpuid(0, highest, vendor[0], vendor[1], vendor[2]);
  if (vendor[0] == signature_INTEL_ebx) LOOK_UP(key[0]);
  sink = key[0];
}

FUNCTION static void consume(uint8_t* copy) { sink = copy[0]; }

FUNCTION void frees_a_copy(void) {
  uint8_t* copy = malloc(sizeof key);
  memcpy(copy, key, sizeof key);
  consume(copy);
  free(copy);
}

// Later calls.

FUNCTION void late_call(void) { ++calls == CALLS ? LOOK_UP(key[0]) : (sink = key[0]); }

FUNCTION void carried_over(void) {
  LOOK_UP(output[0]);
  output[0] = key[0];
}

FUNCTION void careful(void) { output[0] = key[0] ^ message[0]; }

int main(void) {
#ifdef SEEDED
  if (getrandom(&generator, 8, 0) != 8 || getrandom(&peer[512], 8, 0) != 8) return 1;
  if (getrandom(pool, sizeof pool, 0) != sizeof pool || !(cursor = calloc(1, 8))) return 1;
#endif
  for (int call = 0; call < CALLS; ++call) {
    memset(key, 0, sizeof key);
    ENTRY();
#ifdef CHECKS_RESULTS
    if (sink || output[0]) abort();
#else
    printf("%d\n", output[0]);
#endif
  }
}
