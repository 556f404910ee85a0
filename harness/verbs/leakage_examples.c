// Functions whose leakage can be worked out on paper. Only the first bytes of `key` are used.
#include <stdint.h>

#define EXAMPLE __attribute__((noipa, aligned(256))) void

uint8_t key[16], other, length = 1;
volatile uint8_t table[1 << 16] __attribute__((aligned(4096)));
volatile struct {
  uint8_t padding[4096 - 32], table[256];
} shifted __attribute__((aligned(4096)));
volatile uint64_t sink __attribute__((aligned(64)));

EXAMPLE within_a_line(void) { sink = table[key[0] & 63]; }
EXAMPLE four_lines(void) { sink = table[key[0]]; }
EXAMPLE unaligned(void) { sink = shifted.table[key[0]]; }
EXAMPLE one_set(void) { sink = table[(key[0] & 7) * 4096]; }
EXAMPLE twice(void) { sink = table[key[0] & 127] + table[key[1] & 127]; }
EXAMPLE straddles(void) { sink = *(volatile uint16_t*)&table[key[0] & 63]; }
EXAMPLE preloaded(void) {
  for (int i = 0; i < 256; i += 64) sink = table[i];
  sink = table[key[0]];
}
EXAMPLE when_long(void) {
  if (length != 1) sink = table[key[0]];
}
EXAMPLE declassifies(void) {
  __asm__ volatile("nopl 0x5ec70001(%%rax)" : : "D"(key), "S"(1L) : "memory");
  sink = table[key[0]] + key[1];
}
EXAMPLE marks_a_secret(void) {
  __asm__ volatile("nopl 0x5ec70002(%%rax)" : : "D"(key), "S"(1L) : "memory");
  sink = table[key[0]];
}
EXAMPLE marks_a_length(void) {
  __asm__ volatile("nopl 0x5ec70003(%%rax)" : : "D"(&length), "S"(1L) : "memory");
  when_long();
}
EXAMPLE sets_the_key(void) {
  for (int i = 0; i < 16; ++i) ((volatile uint8_t*)key)[i] = i;
  for (int i = 0; i < 16; ++i) sink = table[((volatile uint8_t*)key)[i]] + other;
}
EXAMPLE branches(void) {
  if (key[0] & 1) sink = table[0];
}
EXAMPLE rarely_branches(void) {
  if (*(volatile uint64_t*)key == 0x0123456789abcdef) sink = table[0];
}
EXAMPLE through_a_store(void) {
  table[key[0] & 63] = 1;
  sink = table[64 + 64 * table[17]];
}
EXAMPLE flushes(void) {
  sink = table[0];
  __builtin_ia32_clflush((void*)table);
  sink = table[key[0] & 127];
}
EXAMPLE may_fault(void) { sink = table[(uint64_t)(*(volatile uint32_t*)key == 7) << 40]; }
EXAMPLE faults(void) { *(volatile uint8_t*)sink = key[0]; }

void (*volatile examples[])(void) = {
    within_a_line, four_lines,   unaligned,    one_set,         twice,           straddles,
    preloaded,     when_long,    branches,     rarely_branches, through_a_store, flushes,
    may_fault,     declassifies, sets_the_key, marks_a_secret,  marks_a_length,  faults};

int main(void) {
  for (unsigned i = 0; i < sizeof examples / sizeof *examples; ++i) examples[i]();
}
