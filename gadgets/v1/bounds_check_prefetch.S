// A prefetch transmits as well as a load does.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        shl eax, 12
        prefetcht0 [probe + rax]
1:      ret
END
