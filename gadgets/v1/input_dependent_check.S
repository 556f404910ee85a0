// The check depends on a public input, so it has no trace and Cassandra must wait for it.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO lookup
gadget:
        movzx edi, byte ptr [input]
        and edi, 7
        add edi, 7
        and edi, 8
        shl edi, 3              // 64, or for one input in eight, 0.
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
