// Encapsulates a secret message with ML-KEM-768, and decapsulates it. The private key lies where
// only OpenSSL can name it, but all that is computed from it and the ciphertext is secret.
#include "workloads/ml_kem.h"

#include "workloads/evp_key.h"

// Its lowest bit spoils the ciphertext, so that implicit rejection is a secret choice.
uint8_t damage;

static EVP_PKEY_CTX *sender, *receiver;

SET_UP {
  EVP_PKEY* key = key_from("ML-KEM-768", seed, sizeof seed);
  sender = EVP_PKEY_CTX_new(key, NULL), receiver = EVP_PKEY_CTX_new(key, NULL);
  return EVP_PKEY_encapsulate_init(sender, NULL) > 0 &&
         EVP_PKEY_decapsulate_init(receiver, NULL) > 0;
}

WORKLOAD(kSharedBytes) {
  const OSSL_PARAM given[] = {OSSL_PARAM_octet_string(OSSL_KEM_PARAM_IKME, message, sizeof message),
                              OSSL_PARAM_END};
  uint8_t sent[kSharedBytes];
  size_t size = sizeof ciphertext, shared = kSharedBytes;
  EVP_PKEY_CTX_set_params(sender, given);
  EVP_PKEY_encapsulate(sender, ciphertext, &size, sent, &shared);
  ciphertext[0] ^= damage & 1;
  EVP_PKEY_decapsulate(receiver, output, &shared, ciphertext, size);
}
