#include <sodium.h>

unsigned char key[32], nonce[8], message[64], output[64];
unsigned char length = sizeof message;

__attribute__((noinline)) void encrypt(void) {
  crypto_stream_chacha20_xor(output, message, length % sizeof message + 1, nonce, key);
}

int main(void) {
  if (sodium_init() < 0) return 1;
  encrypt();
  return 0;
}
