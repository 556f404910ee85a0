// By a bit of the secret, a wrong path takes the last MSHR of the small core from an older load.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        clflush [probe]
        clflush [probe + 64]
        EVICT zero
        LATE_ZERO rcx, 10
        cmp qword ptr [zero + rcx], 0
        jz 1f
        mov eax, [probe]
        mov eax, [probe + rbx]
1:      ret
END
