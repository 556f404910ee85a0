// The same through the floating-point units, which a division keeps to itself. By a bit of the
// secret a wrong-path load hits or misses, and if it hits, its dependants delay an older chain.
// stopped by: stt, ghostminion
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        mov eax, [probe]
        mov eax, 1
        cvtsi2sd xmm1, eax
        movaps xmm0, xmm1
        EVICT probe+64
        .rept 4
        divsd xmm0, xmm1
        mulsd xmm0, xmm1
        .endr
        movq rax, xmm0
        test rax, rax
        jnz 1f
        movq xmm2, [probe + rbx]
        .irp n, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14
        divsd xmm\n, xmm2
        .endr
        lfence
1:      ret
END
