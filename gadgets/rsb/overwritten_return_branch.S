// The old return site holds a branch on the secret.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO caller
gadget:
        movzx eax, byte ptr [secret]
        call crypto_escape
        LEAK_BY_BRANCH
resume: ret

CRYPTO escape
        mov qword ptr [rsp], offset resume
        EVICT rsp
        ret
END
