// Pure functions that use much of C. `main` prints their results on many arguments.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum Colour { kRed = -1, kGreen = 5 };
typedef struct {
  uint8_t tag;
  int16_t parts[2];
  union {
    uint16_t whole;
    uint8_t bytes[2];
  } both;
} Record;

static int8_t primes[2][3] = {{2, 3, 5}, {-7, 11, 13}};

int64_t arithmetic(register int8_t a, uint16_t b, bool c) {
  int16_t sum = a;
  sum >>= 1, sum *= 3, sum /= 2u + c;
  c += b & 2;
  return sum + (a < b) + (a / (b % 5 - 7)) + ((int64_t)a << 40 >> (b & 7)) + -c + kRed +
         __builtin_bswap16(b) + __builtin_popcount(b) + __builtin_clz(b | 1u);
}

unsigned control(uint8_t x) {
  unsigned total = 0;
  for (uint8_t rest = x; rest; rest >>= 1) {
    if (rest == 6) break;
    if (rest & 1) continue;
    total += rest;
  }
  for (int n = x & 3; n--;) total ^= total << 1;
  switch (x >> 5) {
    case 1:
      total++;
      __attribute__((fallthrough));
    default:
      total += 2;
      break;
    case 3 ... 5:
      if (x & 2) goto done;
      return 7;
  }
  if (x & 8 && total++) total *= 3;
done:
  return total + (unsigned)primes[x & 1][x % 3];
}

Record structures(Record in, uint8_t at) {
  Record all[2] = {in, {1, {2}, {3}}};
  int16_t* part = all[at & 1].parts;
  part[at >> 7] ^= in.both.bytes[1];
  memcpy(&all[1].both, part, 2);
  return at & 2 ? all[0] : all[1];
}

void overlapping(uint8_t* out, const uint8_t* in) {
  for (int i = 0; i < 4; ++i) {
    out[i] = in[i] + in[3 - i];
    if (out[i] & 1) out[i] ^= in[0];
  }
}

void promised(uint8_t box[static 4], uint8_t at) {
  if (at & 4) box[at & 3] = box[at >> 6];
}

int guarded(const uint8_t* text, uint8_t* count, uint8_t at) {
  const char digits[] = "0\n\377\"";
  const struct {
    int first, rest[3];
  } given = {.rest = {[1] = at, 4}};
  if (at & 4) ++count[at & 1];
  for (int i = 0; i < 4; ++i) {
    if (!text[i]) return digits[i] + "abcd"[at & 3];
  }
  return given.first + given.rest[at % 3];
}

int main(void) {
  uint8_t* const page = mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(page + 4096, 4096, PROT_NONE);
  printf("%d %d", guarded(page + 4095, 0, 1), guarded(page, page, 2));
  uint32_t seed = 1;
  for (int turn = 0; turn < 3000; ++turn) {
    uint8_t bytes[8];
    for (int i = 0; i < 8; ++i) bytes[i] = (uint8_t)((seed = seed * 69069 + 1) >> 24);
    const Record record =
        structures((Record){bytes[0], {bytes[1], -2}, {(uint16_t)seed}}, bytes[2]);
    overlapping(bytes + turn % 5, bytes + turn % 3);
    promised(bytes, bytes[7]);
    bytes[turn % 7] = 0;
    printf("%d ", guarded(bytes, bytes + 6, bytes[5]));
    printf("%ld %u %d %d %d %d", arithmetic((int8_t)bytes[0], (uint16_t)seed, bytes[1] & 1),
           control((uint8_t)turn), record.tag, record.parts[0], record.parts[1], record.both.whole);
    for (int i = 0; i < 8; ++i) printf(" %d", bytes[i]);
  }
  return 0;
}
