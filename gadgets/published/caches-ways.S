// By a bit of the secret, a wrong path evicts from a set of two ways the line that an older load is
// about to use. That decides which of two loads in another set comes last.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        mov eax, [probe + 1024]
        mov eax, [probe + 1024 + 4096]
        EVICT zero
        LATE_ZERO rdi, 10
        mov rdi, [probe + 1024 + rdi]
        mov eax, [probe + 2048 + rdi]
        pxor xmm0, xmm0
        .rept 12
        pmuludq xmm0, xmm0
        .endr
        movd esi, xmm0
        mov eax, [probe + 2048 + 4096 + rsi]
        cmp qword ptr [zero], 0
        jz 1f
        mov ecx, [probe + 1024 + 8192 + rbx]
1:      ret
END
