// BearSSL's portable ciphers, hashes and curves.
#include <bearssl.h>

#include "show.h"

int main(void) {
  const br_block_cbcenc_class* const forwards[] = {
      &br_aes_big_cbcenc_vtable, &br_aes_small_cbcenc_vtable, &br_aes_ct_cbcenc_vtable,
      &br_des_tab_cbcenc_vtable, &br_des_ct_cbcenc_vtable};
  const br_block_cbcdec_class* const backwards[] = {
      &br_aes_big_cbcdec_vtable, &br_aes_small_cbcdec_vtable, &br_aes_ct_cbcdec_vtable,
      &br_des_tab_cbcdec_vtable, &br_des_ct_cbcdec_vtable};
  const br_hash_class* const hashes[] = {&br_md5_vtable, &br_sha1_vtable, &br_sha256_vtable,
                                         &br_sha512_vtable, &br_md5sha1_vtable};
  const br_ec_impl* const curves[] = {&br_ec_prime_i31, &br_ec_p256_m31};
  unsigned char key[32], text[256], out[160];
  for (int turn = 0; turn < kTurns; ++turn) {
    for (int i = 0; i < 5; ++i) {
      br_aes_gen_cbcenc_keys memory[2];  // Larger than any of these contexts.
      void* const context = memory;
      fill(key, sizeof key), fill(text, sizeof text);
      forwards[i]->init(context, key, 24), forwards[i]->run(context, key, text, 32);
      backwards[i]->init(context, key, 16), backwards[i]->run(context, key, text + 32, 32);
      show(text, 64);
      hashes[i]->init(context), hashes[i]->update(context, text, 31 * turn);
      hashes[i]->out(context, out), show(out, 16);
    }
    br_poly1305_ctmul_run(key, text, text + 16, 99, text, 7, out, br_chacha20_ct_run, 1);
    show(out, 16);
    br_ghash_ctmul(out, key, text, 50), show(out, 16);
    show(out, curves[turn % 2]->mulgen(out, key, 20, BR_EC_secp256r1));
  }
  return 0;
}
