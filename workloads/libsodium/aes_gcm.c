#define AES_GCM
#include <sodium.h>

#include "workloads/aead.h"

SET_UP { return sodium_init() >= 0 && crypto_aead_aes256gcm_is_available(); }

WORKLOAD(kTagBytes) {
  crypto_aead_aes256gcm_encrypt_detached(ciphertext, output, NULL, message, sizeof message, header,
                                         kHeaderBytes, NULL, nonce, key);
}

TIMED {
  crypto_aead_aes256gcm_encrypt_detached(timed_message, ciphertext, NULL, timed_message,
                                         sizeof timed_message, header, kHeaderBytes, NULL, nonce,
                                         key);
}
