// Makes a post-quantum key pair from its seed, through OpenSSL's EVP.
#pragma once

#include <openssl/core_names.h>
#include <openssl/evp.h>

static EVP_PKEY* key_from(const char* algorithm, uint8_t* bytes, size_t size) {
  const OSSL_PARAM given[] = {OSSL_PARAM_octet_string("seed", bytes, size), OSSL_PARAM_END};
  EVP_PKEY_CTX* context = EVP_PKEY_CTX_new_from_name(NULL, algorithm, NULL);
  EVP_PKEY* key = NULL;
  if (EVP_PKEY_keygen_init(context) > 0 && EVP_PKEY_CTX_set_params(context, given) > 0) {
    EVP_PKEY_generate(context, &key);
  }
  EVP_PKEY_CTX_free(context);
  return key;
}
