// By a bit of the secret, a wrong path keeps a multiplier that is not pipelined from older
// instructions. That decides which of two loads in one set comes last.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        mov eax, [probe + 512]
        clflush [probe + 512 + 64]
        EVICT zero
        xor edi, edi
        .rept 20
        imul edi, edi
        add edi, edi
        .endr
        mov eax, [probe + rdi]
        pxor xmm0, xmm0
        .rept 24
        pmuludq xmm0, xmm0
        .endr
        movd esi, xmm0
        mov eax, [probe + 4096 + rsi]
        cmp qword ptr [zero], 0
        jz 1f
        mov ecx, [probe + 512 + rbx]
        .rept 20
        imul edx, ecx, 3
        .endr
1:      ret
END
