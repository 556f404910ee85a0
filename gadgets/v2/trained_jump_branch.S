// A mistrained indirect jump reaches a branch on the secret.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_TARGET

CRYPTO dispatch
        SLOW_ZERO rcx
        add rcx, rsi
        jmp rcx

CRYPTO harmless
        ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_BRANCH
        ret
END
