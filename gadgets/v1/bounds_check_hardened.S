// Speculative load hardening: the index depends on the check's flags as data.
// expect: safe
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
        sbb rcx, rcx
        and rdi, rcx
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
