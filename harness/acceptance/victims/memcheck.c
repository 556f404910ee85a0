// A test as one writes it for Valgrind: it marks a key, and checks its own result.
#include <stdint.h>
#include <sys/random.h>

enum { RUNNING = 0x1001, UNDEFINED = 0x4d430001, DEFINED = 0x4d430002, CHECK = 0x4d430005 };

volatile uint8_t table[256];

static uint64_t request(uint64_t code, void* address, uint64_t size) {
  uint64_t arguments[6] = {code, (uint64_t)address, size}, answer = 0;
  __asm__ volatile(
      "rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi; xchg %%rbx, %%rbx"
      : "+d"(answer)
      : "a"(arguments)
      : "cc", "memory");
  return answer;
}

int main(void) {
  uint8_t key[8] = {3, 4}, unmarked;
  if (!request(RUNNING, 0, 0) || getrandom(&unmarked, 1, 0) != 1) __builtin_trap();
  request(UNDEFINED, key, sizeof key);
  uint8_t sum = key[0] + key[1] + table[unmarked];
#ifdef LEAKS
  sum += table[key[1]];  // Leaks: main
#endif
#ifdef ASSERTS
  request(CHECK, &sum, sizeof sum);
#endif
  request(DEFINED, &sum, sizeof sum);
  request(CHECK, &sum, sizeof sum);
  if (sum != 7) __builtin_trap();
  return 0;
}
