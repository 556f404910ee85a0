// The wrong path reads the secret and computes on it, but it reaches no address or branch.
// expect: safe
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        movzx eax, byte ptr [table + rdi]
        imul eax, eax, 37
        mov [slot], rax
1:      ret
END
