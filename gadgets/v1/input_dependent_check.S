// The check depends on a public input, so it has no trace and Cassandra must wait for it.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO lookup
gadget:
        movzx edi, byte ptr [input]
        and edi, 1
        shl edi, 6              // 0 or 64.
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
