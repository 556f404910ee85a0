// By a bit of the secret, a wrong path brings in the line that an older load is about to use.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        clflush [probe]
        clflush [probe + 64]
        SLOW_ZERO rcx
        LATE_ZERO rdx, 10
        mov eax, [probe + rdx]
        test rcx, rcx
        jz 1f
        mov eax, [probe + rbx]
1:      ret
END
