#include <stdint.h>
#include <string.h>

#include "mitigations/ghost/ghost_thread.h"

extern const uint8_t sbox[256];
void fail(const char* why), decrypt(void), process(void), encrypt(void);

void serve(void) {
  int id = GT_add(sbox, 256, sizeof *sbox);  // Returns once noise is flowing.
  if (id < 0) fail(strerror(-id));
  decrypt();
  GT_pause(id);
  process();
  if (GT_unpause(id) < 0) fail("no noise");  // So does this.
  encrypt();
  GT_stop(id);
}
