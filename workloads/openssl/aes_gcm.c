#define AES_GCM
#define CIPHER "AES-256-GCM"
#include "workloads/evp_aead.h"
