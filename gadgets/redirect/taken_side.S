// A conditional branch's taken side is crypto code.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        test rcx, rcx
        jnz crypto_transmit
        ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
