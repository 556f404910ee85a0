// As small as an executable with a library, thread-local data and source lines can be.
unsigned char key[2], table[512];
__thread int calls;

__attribute__((noinline)) int encrypt(void) {
  int sum = 0;
  for (volatile int i = 0; i < 3; ++i) sum += table[2 * i] ^ key[0];
  return sum;
}

int (*volatile chosen)(void) = encrypt;

void _start(void) {
  table[0] = encrypt();
  __builtin_trap();
}
