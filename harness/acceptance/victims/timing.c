#include <emmintrin.h>

#include <sys/mman.h>

#include "victim.h"

uint8_t key[16];
uint8_t output[16];
_Thread_local uint8_t thread_key[24] = {1};
_Thread_local uint8_t thread_scratch[16];
_Alignas(4096) volatile uint8_t table[4096];
volatile uint32_t divisor = 3329, quotient;

FUNCTION void lookup(void) {
  sink = table[key[0] * 16];  // Leaks: lookup
}

FUNCTION void lookup_in_line(void) { sink = table[key[0] % 64]; }

FUNCTION void lookup_across_pages(void) { sink = ((volatile uint8_t*)probe)[key[0] * 64]; }

FUNCTION void branch(void) {
  if (key[0] & 1) sink = 1;  // Leaks: branch
}

FUNCTION void rare_branch(void) {
  uint32_t word;
  memcpy(&word, key, sizeof word);
  if (word * 0x9e3779b1 == 0x12345678) sink = 1;  // Leaks: rare_branch
}

FUNCTION void divide(void) {
  uint32_t word;
  memcpy(&word, key, sizeof word);
  quotient = (word >> (key[4] & 31)) / divisor;  // Leaks: divide
}

FUNCTION void thread_lookup(void) { sink = table[thread_key[23]]; }

// Takes the key through the heap, SSE registers and thread-local storage.
FUNCTION void mix(void) {
  static volatile size_t size = sizeof key;
  uint8_t* copy = malloc(1 << 20);
  memcpy(copy, key, size);
  const __m128i state = _mm_loadu_si128((const __m128i*)copy);
  _mm_storeu_si128((__m128i*)thread_scratch, _mm_add_epi32(state, _mm_slli_epi32(state, 7)));
  memcpy(output, thread_scratch, size);
  free(copy);
}

FUNCTION void mix_then_lookup(void) {
  mix();
  sink = table[output[5]];  // Leaks: mix_then_lookup
}

// Writes `mov eax, value; ret` and runs it.
static uint8_t through_code(uint8_t value) {
  uint8_t* page = mmap(0, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, (uint8_t[]){0xb8, value, 0, 0, 0, 0xc3}, 6);
  __builtin___clear_cache((char*)page, (char*)page + 6);
  return ((uint8_t (*)(void))page)();
}

FUNCTION void write_public_code(void) { sink = through_code(7) ^ key[0]; }

FUNCTION void write_secret_code(void) { sink = through_code(key[0]); }

FUNCTION void look_up_through_code(void) {
  sink = ((volatile uint8_t*)probe)[through_code(key[0])];
}

// At one address, `jz` and then `jnz`: each goes one way for nearly every key.
FUNCTION void rare_branches_in_turn(void) {
  uint8_t* page = mmap(0, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (uint8_t jump = 0x74; jump <= 0x75; ++jump) {
    memcpy(page, (uint8_t[]){0x81, 0x3f, 1, 2, 3, 4, jump, 1, 0x90, 0xc3}, 10);
    __builtin___clear_cache((char*)page, (char*)page + 10);
    ((void (*)(const void*))page)(key);
  }
}

// The contract model's clock ticks once for each reading.
FUNCTION void spin_if_slow(void) {
  const uint64_t start = __builtin_ia32_rdtsc();
  FLUSH(probe);
  __builtin_ia32_lfence();
  for (const uint64_t time = __builtin_ia32_rdtsc() - start; time > 2;) sink = key[0];
}
