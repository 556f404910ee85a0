// An indirect jump that the BTB has never seen falls through to whatever follows it.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO dispatch
gadget:
        movzx eax, byte ptr [secret]
        SLOW_ZERO rcx
        add rcx, offset crypto_harmless
        jmp rcx

CRYPTO transmit
        LEAK_BY_LOAD
        ret

CRYPTO harmless
        ret
END
