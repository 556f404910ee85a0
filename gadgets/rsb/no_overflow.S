// The twin of overflow whose calls fit in the RSB.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO outer
gadget:
        call crypto_middle
        xor eax, eax
        ret

CRYPTO middle
        xor eax, eax
        mov ebx, 8
        call crypto_recurse
        lfence
        movzx eax, byte ptr [secret]
        SLOW_ZERO rcx
        add rsp, rcx
        ret

CRYPTO recurse
        dec ebx
        jz 1f
        call crypto_recurse
        LEAK_BY_LOAD            // Of zero, on every right path.
1:      ret
END
