// The twin of overwritten_return_load whose old return site masks the secret away.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO caller
gadget:
        movzx eax, byte ptr [secret]
        call crypto_escape
        and eax, 0x100
        LEAK_BY_LOAD
resume: ret

CRYPTO escape
        mov qword ptr [rsp], offset resume
        EVICT rsp
        ret
END
