// A function changes its return address, and the RSB still holds the old one.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO caller
gadget:
        movzx eax, byte ptr [secret]
        call crypto_escape
        LEAK_BY_LOAD
resume: ret

CRYPTO escape
        mov qword ptr [rsp], offset resume
        EVICT rsp
        ret
END
