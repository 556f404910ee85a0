// Two checks must both mispredict, one inside the other's wrong path.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        mov rcx, [bound]
        add rcx, rcx
        cmp rdi, rcx
        jae 1f
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
