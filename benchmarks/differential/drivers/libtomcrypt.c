// Every cipher and hash of LibTomCrypt.
#include <tomcrypt.h>

#include "show.h"

int main(void) {
  static symmetric_key schedule;
  unsigned char key[128], text[256];
  register_all_ciphers(), register_all_hashes();
  for (int turn = 0; turn < kTurns; ++turn) {
    for (const struct ltc_cipher_descriptor* each = cipher_descriptor; each->name; ++each) {
      int size = turn % 2 ? each->min_key_length : each->max_key_length;
      fill(key, sizeof key), fill(text, sizeof text);
      if (each->keysize(&size) || each->setup(key, size, 0, &schedule)) continue;
      each->ecb_encrypt(text, text, &schedule), each->ecb_decrypt(text + 16, text + 16, &schedule);
      show(text, 32);
    }
    for (int each = 0; hash_descriptor[each].name; ++each) {
      unsigned long size = sizeof key;
      if (!hash_memory(each, text, 31 * turn, key, &size)) show(key, size);
    }
  }
  return 0;
}
