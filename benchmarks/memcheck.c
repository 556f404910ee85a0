// A constant-time test as one writes it for Valgrind: SIGNATURES Ed25519 signatures by libsodium.
#include <sodium.h>
#include <valgrind/memcheck.h>

int main(void) {
  unsigned char seed[crypto_sign_SEEDBYTES] = {1}, message[32] = {2};
  unsigned char public_key[crypto_sign_PUBLICKEYBYTES], key[crypto_sign_SECRETKEYBYTES];
  unsigned char signature[crypto_sign_BYTES];
  crypto_sign_seed_keypair(public_key, key, seed);
  VALGRIND_MAKE_MEM_UNDEFINED(key, sizeof seed);
  for (int i = 0; i < SIGNATURES; ++i) {
    crypto_sign_detached(signature, NULL, message, sizeof message, key);
    VALGRIND_MAKE_MEM_DEFINED(signature, sizeof signature);
  }
  return 0;
}
