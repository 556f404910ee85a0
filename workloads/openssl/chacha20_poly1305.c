#define CIPHER "ChaCha20-Poly1305"
#include "workloads/evp_aead.h"
