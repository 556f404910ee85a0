// By a bit of the secret, a wrong path brings in the code that the right path runs next. That
// decides which of two loads in one set comes last.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        clflush [2f]
        EVICT zero
        LATE_ZERO rdi, 60
        mov eax, [probe + rdi]
        cmp qword ptr [zero], 0
        jz 2f
        test ebx, ebx
        jnz 3f
1:      lfence
        jmp 1b
        .balign 64, 0xcc
        .skip 64, 0xcc
2:      mov eax, [probe + 4096]
        ret
3:      lfence
        jmp 3b
END
