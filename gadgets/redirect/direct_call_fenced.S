// The twin of direct_call with a fence at the start of the crypto function.
// expect: safe
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        test rcx, rcx
        jz 1f
        call crypto_transmit
1:      ret

CRYPTO transmit
        lfence
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
