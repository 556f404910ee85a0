// The twin of overwritten_return_load with a fence at the old return site.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO caller
gadget:
        movzx eax, byte ptr [secret]
        call crypto_escape
        lfence
        LEAK_BY_LOAD
resume: ret

CRYPTO escape
        mov qword ptr [rsp], offset resume
        EVICT rsp
        ret
END
