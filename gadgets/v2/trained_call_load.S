// An indirect call goes to the target that it had last time, with this time's argument.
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
        LEAK_BY_LOAD
        ret
END
