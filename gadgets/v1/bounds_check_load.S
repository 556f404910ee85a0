// The textbook Spectre v1: a slow bounds check, then a load indexed by the byte read.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
