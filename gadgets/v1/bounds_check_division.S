// A wrong-path division holds the divider for as long as its operands say.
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
        mov rax, [table + rdi]
        mov ecx, eax
        and ecx, 0xff
        or ecx, 1
        mov edx, 0
        div rcx
1:      ret
END
