// Nested speculation: a mistrained call, then a mistrained check on its wrong path.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_TARGET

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
