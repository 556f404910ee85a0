// The twin of direct_call whose pointer depends on the condition as data.
// expect: safe
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        mov edx, offset table
        test rcx, rcx
        cmovz edi, edx
        jz 1f
        call crypto_transmit
1:      ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
