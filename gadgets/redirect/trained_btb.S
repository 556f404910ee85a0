// A legitimate call into crypto code trains the BTB, and a later call to other code follows it.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov esi, offset crypto_transmit
        mov edi, offset table
        call dispatch
        mov esi, offset harmless
        mov edi, offset secret
        call dispatch
        ret

FUNCTION dispatch
        SLOW_ZERO rcx
        add rcx, rsi
        call rcx
        ret

FUNCTION harmless
        ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
