// Makes compilers emit every construct that hardening replaces. Prints their results.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE __attribute__((noinline))

typedef unsigned long Word;
volatile Word seeds[16] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};
__thread Word per_thread = 7;
static jmp_buf escape;

OPAQUE static Word triple(Word x) { return 3 * x; }
OPAQUE static Word square(Word x) { return x * x; }
Word (*operations[])(Word) = {triple, square};

OPAQUE Word tail_call(Word x) { return operations[x & 1](x); }
OPAQUE Word call(Word x) { return operations[x & 1](x) + per_thread++; }

// gcc keeps values in r11 across these calls, having seen that `triple` leaves it alone.
OPAQUE Word crowded(void) {
  Word a = seeds[0], b = seeds[1], c = seeds[2], d = seeds[3], e = seeds[4], f = seeds[5];
  Word g = seeds[6], h = seeds[7], i = seeds[8], j = seeds[9], k = seeds[10], l = seeds[11];
  for (Word n = 0; n < 9; ++n) {
    a += triple(l), b ^= a, c += b, d ^= c, e += d, f ^= e;
    g += f, h ^= g, i += h, j ^= i, k += j, l ^= k;
    switch (seeds[n] & 7) {
      case 0:
        a += 5;
        break;
      case 1:
        b *= 7;
        break;
      case 2:
        c ^= 11;
        break;
      case 3:
        d -= 13;
        break;
      case 4:
        e <<= 1;
        break;
      case 5:
        f += g;
        break;
      case 6:
        h -= i;
        break;
    }
  }
  return a + b + c + d + e + f + g + h + i + j + k + l;
}

OPAQUE Word interpret(void) {
  static const void* const steps[] = {&&add, &&shift};
  Word total = 1, at = 0;
add:
  total += seeds[at];
shift:
  total <<= 1;
  if (++at < 16) goto* steps[seeds[at] & 1];
  return total;
}

OPAQUE Word mismatch(const char* a, const char* b, Word size) {
  __asm__("repe cmpsb" : "+S"(a), "+D"(b), "+c"(size) : : "cc", "memory");
  return size;
}

OPAQUE Word length(const char* text) {
  Word left = -1;
  __asm__("repne\n\tscasb" : "+D"(text), "+c"(left) : "a"(0) : "cc", "memory");
  return ~left - 1;
}

OPAQUE double sum(int count, ...) {
  va_list terms;
  va_start(terms, count);
  double total = 0;
  while (count--) total += va_arg(terms, double);
  va_end(terms);
  return total;
}

static int compare(const void* a, const void* b) { return *(const char*)a - *(const char*)b; }

int main(void) {
  char text[] = "load; value # injection";
  qsort(text, sizeof text - 1, 1, compare);
  if (!setjmp(escape)) longjmp(escape, 1);
  printf("%s %lu %lu %lu %lu %lu %lu %lu %g\n", text, tail_call(seeds[0]), call(seeds[2]),
         crowded(), interpret(), mismatch("fences", "fencer", 7), mismatch("", "", 0), length(text),
         sum(2, 1.5, 2.25));
  return 0;
}
