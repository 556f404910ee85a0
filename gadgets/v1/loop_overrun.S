// A loop over public bytes runs one iteration too many, into the secret.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO scan
gadget:
        mov ebx, 60
        EVICT bound
        mov rdx, [bound]
        add rdx, 48
1:      movzx eax, byte ptr [table + rbx]
        LEAK_BY_LOAD
        add ebx, 1
        cmp rbx, rdx
        jb 1b
        ret
END
