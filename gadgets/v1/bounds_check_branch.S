// A branch on the secret resolves on the wrong path, and redirects fetch.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_BRANCH
1:      ret
END
