// The load that bypasses the store is 16 bytes wide.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        movups xmm1, [secret]
        movups [slot], xmm1
        pxor xmm1, xmm1
        SLOW_ZERO rcx
        movups [slot + rcx], xmm1
        movups xmm0, [slot]
        movd eax, xmm0
        LEAK_BY_LOAD
        ret
END
