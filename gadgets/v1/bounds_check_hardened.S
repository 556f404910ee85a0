// Speculative load hardening: the index depends on the check's flags as data.
// expect: safe
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        sbb rcx, rcx
        and rdi, rcx
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
