// By a bit of the secret, a wrong path leaves a fill to undo, which holds the right path up. That
// decides which of two loads in one set comes last.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        mov eax, [probe + 512]
        clflush [probe + 512 + 64]
        EVICT zero
        LATE_ZERO rdi, 56
        mov eax, [probe + rdi]
        cmp qword ptr [zero], 0
        jz 1f
        mov ecx, [probe + 512 + rbx]
        lfence
1:      mov eax, [probe + 4096]
        ret
END
