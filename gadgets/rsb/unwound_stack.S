// As in longjmp, a frame is dropped without a return, which leaves its entry on the RSB.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO outer
gadget:
        movzx eax, byte ptr [secret]
        call crypto_middle
        ret

CRYPTO middle
        call crypto_unwind
        LEAK_BY_LOAD
        ret

CRYPTO unwind
        SLOW_ZERO rcx
        lea rsp, [rsp + rcx + 8]
        ret
END
