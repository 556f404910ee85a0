// Two non-crypto mispredictions, one inside the other, lead to crypto code.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        test rcx, rcx
        jz 1f
        cmp rcx, 1
        jb 1f
        call crypto_transmit
1:      ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
