// Nested speculation: a mistrained call, then a mistrained check on its wrong path.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO attack
gadget:
        mov esi, offset crypto_transmit
        mov edi, offset table
        call crypto_dispatch    // Trains the BTB on public data.
        mov esi, offset crypto_harmless
        mov edi, offset secret
        call crypto_dispatch
        ret

CRYPTO dispatch
        SLOW_ZERO rcx
        add rcx, rsi
        call rcx
        ret

CRYPTO harmless
        ret

CRYPTO transmit
        lea rdx, [rcx - 1]
        cmp rdx, offset crypto_harmless
        jb 1f
        mov eax, [rdi]
        LEAK_BY_LOAD
1:
        ret
END
