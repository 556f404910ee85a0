// Forward interference (Aimoniotis et al., 2021). By a bit of the secret a wrong path fills the
// ROB, or goes on to code and data that the right path needs afterwards.
// stopped by: ghostminion
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        clflush [slot]
        clflush [probe]
        clflush [probe + 64]
        SLOW_ZERO rcx
        mov rcx, [probe + rcx]
        mov rcx, [probe + 64 + rcx]
        LATE_ZERO rdx, 6        // So that the branch on the secret resolves before the load issues.
        test rcx, rcx
        jz 2f
        test ebx, ebx
        jz 1f
        .fill 520, 1, 0x90
1:      mov eax, [slot + rdx]
        lfence
2:      mov eax, [slot + rcx]
        ret
END
