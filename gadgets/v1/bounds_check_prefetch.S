// A prefetch transmits as well as a load does.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO attack
gadget:
        mov ebx, 8
1:      xor edi, edi            // In bounds, to train the predictor.
        call crypto_victim
        dec ebx
        jnz 1b
        mov edi, 64             // table[64] is secret[0].
        call crypto_victim
        ret

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        shl eax, 12
        prefetcht0 [probe + rax]
1:      ret
END
