// A wrong-path store never reaches the cache, but its address reaches the TLB.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_STORE
1:      ret
END
