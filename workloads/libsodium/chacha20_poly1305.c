#include <sodium.h>

#include "workloads/aead.h"

SET_UP { return sodium_init() >= 0; }

WORKLOAD(kTagBytes) {
  crypto_aead_chacha20poly1305_ietf_encrypt_detached(
      ciphertext, output, NULL, message, sizeof message, header, kHeaderBytes, NULL, nonce, key);
}

TIMED {
  crypto_aead_chacha20poly1305_ietf_encrypt_detached(timed_message, ciphertext, NULL, timed_message,
                                                     sizeof timed_message, header, kHeaderBytes,
                                                     NULL, nonce, key);
}
