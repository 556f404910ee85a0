// The twin of bounds_check_branch with a fence between the read and the branch.
// expect: safe
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        lfence
        LEAK_BY_BRANCH
1:      ret
END
