// The twin of trained_call_load with a fence at the trained target.
// expect: safe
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
        lfence
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
