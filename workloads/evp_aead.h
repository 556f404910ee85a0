// Seals a message with the cipher called CIPHER, through OpenSSL's EVP. The output is the tag.
#include <openssl/evp.h>

#include "workloads/aead.h"

static EVP_CIPHER* cipher;
static EVP_CIPHER_CTX* context;

SET_UP {
  cipher = EVP_CIPHER_fetch(NULL, CIPHER, NULL);
  context = EVP_CIPHER_CTX_new();
  return cipher && context && EVP_EncryptInit_ex2(context, cipher, NULL, NULL, NULL);
}

static void seal(uint8_t* to, const uint8_t* from, int size, uint8_t* tag) {
  int length;
  EVP_EncryptInit_ex2(context, NULL, key, nonce, NULL);
  EVP_EncryptUpdate(context, NULL, &length, header, kHeaderBytes);
  EVP_EncryptUpdate(context, to, &length, from, size);
  EVP_EncryptFinal_ex(context, to + length, &length);
  EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag);
}

WORKLOAD(kTagBytes) { seal(ciphertext, message, sizeof message, output); }

TIMED { seal(timed_message, timed_message, sizeof timed_message, ciphertext); }
