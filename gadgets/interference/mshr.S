// Speculative interference (Behnia et al., ASPLOS 2021). By a bit of the secret, wrong-path loads
// take one MSHR or all of them, and an older load whose address is late then has to wait.
// stopped by: delay-on-miss, ghostminion
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        .set line, 0
        .rept 17
        clflush [probe + 64 * line]
        .set line, line + 1
        .endr
        EVICT zero
        LATE_ZERO rcx, 20
        cmp qword ptr [zero + rcx], 0
        jz 1f
        mov edi, offset probe
        .rept 16
        add edi, ebx
        mov eax, [rdi]
        .endr
1:      ret
END
