// The twin of bounds_check_load with a fence after the check.
// expect: safe
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        lfence
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
