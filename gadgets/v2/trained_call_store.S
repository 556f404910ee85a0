// A mistrained indirect call reaches a store indexed by the secret.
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
        mov eax, [rdi]
        LEAK_BY_STORE
        ret
END
