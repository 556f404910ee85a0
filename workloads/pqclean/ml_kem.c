// Decapsulates with PQClean's AVX2 form of ML-KEM-768.
#include "workloads/ml_kem.h"

#include <pqclean/api.h>
#include <string.h>

#define KEM(name) PQCLEAN_MLKEM768_AVX2_crypto_kem_##name

// The secret vector, the public key, its hash, and the secret for implicit rejection.
uint8_t key[PQCLEAN_MLKEM768_AVX2_CRYPTO_SECRETKEYBYTES];

// PQClean leaves the source of randomness to its user. Here it gives the vector's two inputs.
int PQCLEAN_randombytes(uint8_t* to, size_t size) {
  memcpy(to, size == sizeof seed ? seed : message, size);
  return 0;
}

SET_UP {
  if (!__builtin_cpu_supports("avx2")) return 0;
  uint8_t public_key[PQCLEAN_MLKEM768_AVX2_CRYPTO_PUBLICKEYBYTES], pair[sizeof key],
      sent[kSharedBytes];
  const int failed = KEM(keypair)(public_key, pair) || KEM(enc)(ciphertext, sent, public_key);
  memcpy(key, pair, sizeof key);
  return !failed;
}

WORKLOAD(kSharedBytes) { KEM(dec)(output, ciphertext, key); }
