// A victim holds several entry functions. The tests choose one with -DENTRY=NAME.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif

#ifdef FENCED
#define FENCE() __builtin_ia32_lfence()
#else
#define FENCE() ({ __asm__ volatile("" ::: "memory"); })
#endif

#define FLUSH(address) (__builtin_ia32_clflush((const void*)(address)), __builtin_ia32_mfence())

uint8_t probe[256 * 64];
volatile uint8_t sink;

void ENTRY(void);

#ifndef OWN_MAIN
int main(void) {
  ENTRY();
  return 0;
}
#endif
