// Signs with ML-DSA-65. The private key lies where only OpenSSL can name it, so the secret here is
// the randomness, from which the masking vector and all that follows are made.
#include <string.h>

#include "workloads/driver.h"
#include "workloads/evp_key.h"

enum { kSeedByte = 0x2a, kSignatureBytes = 3309, kDigestBytes = 32 };

uint8_t randomness[32];  // Zeros give the deterministic signature.
static const uint8_t message[11] = "Hello world";

static EVP_PKEY_CTX* signer;
static EVP_MD* sha256;

SET_UP {
  uint8_t seed[32];
  signer = EVP_PKEY_CTX_new(
      key_from("ML-DSA-65", memset(seed, kSeedByte, sizeof seed), sizeof seed), NULL);
  sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
  return EVP_PKEY_sign_message_init(signer, EVP_SIGNATURE_fetch(NULL, "ML-DSA-65", NULL), NULL) > 0;
}

WORKLOAD(kDigestBytes) {
  const OSSL_PARAM given[] = {
      OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_TEST_ENTROPY, randomness, sizeof randomness),
      OSSL_PARAM_END};
  uint8_t signature[kSignatureBytes];
  size_t size = sizeof signature;
  EVP_PKEY_CTX_set_params(signer, given);
  EVP_PKEY_sign(signer, signature, &size, message, sizeof message);
  EVP_Digest(signature, size, output, NULL, sha256, NULL);
}
