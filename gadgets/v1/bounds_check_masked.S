// The twin of bounds_check_load whose index is masked, so that no path reads the secret.
// expect: safe
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        and edi, 15
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
1:      ret
END
