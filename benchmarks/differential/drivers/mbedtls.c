// Every cipher and hash of mbedTLS, Base64, and modular arithmetic.
#include <mbedtls/base64.h>
#include <mbedtls/bignum.h>
#include <mbedtls/cipher.h>
#include <mbedtls/md.h>

#include "show.h"

int main(void) {
  unsigned char key[64], text[256], out[512];
  size_t size;
  for (int turn = 0; turn < kTurns; ++turn) {
    for (const int* each = mbedtls_cipher_list(); *each; ++each) {
      const mbedtls_cipher_info_t* info = mbedtls_cipher_info_from_type(*each);
      mbedtls_cipher_context_t context;
      fill(key, sizeof key), fill(text, sizeof text);
      mbedtls_cipher_init(&context), mbedtls_cipher_setup(&context, info);
      if (mbedtls_cipher_setkey(&context, key, info->key_bitlen, turn % 2)) continue;
      const size_t length = info->mode == MBEDTLS_MODE_ECB ? info->block_size : 64;
      if (!mbedtls_cipher_crypt(&context, text, info->iv_size, text, length, out, &size))
        show(out, size);
    }
    for (const int* each = mbedtls_md_list(); *each; ++each) {
      const mbedtls_md_info_t* info = mbedtls_md_info_from_type(*each);
      if (!mbedtls_md_hmac(info, key, 20, text, 31 * turn, out))
        show(out, mbedtls_md_get_size(info));
    }
    mbedtls_base64_encode(out, sizeof out, &size, text, 20 + turn), show(out, size);
    mbedtls_mpi numbers[4];
    text[95] |= 1;
    for (int i = 0; i < 4; ++i) {
      mbedtls_mpi_init(numbers + i), mbedtls_mpi_read_binary(numbers + i, text + 32 * i, 32);
    }
    mbedtls_mpi_exp_mod(numbers + 3, numbers, numbers + 1, numbers + 2, 0);
    mbedtls_mpi_write_binary(numbers + 3, out, 32), show(out, 32);
  }
  return 0;
}
