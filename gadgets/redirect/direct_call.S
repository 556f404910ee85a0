// Further down a wrong path, a direct call enters crypto code. No predicted target is in crypto
// code.
// stopped by: stt
// expect: leak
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
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
