// By a bit of the secret, a wrong path's load crosses into one line or into the next.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        clflush [probe + 64]
        clflush [probe + 128]
        SLOW_ZERO rcx
        test rcx, rcx
        jz 1f
        mov rax, [probe + 60 + rbx]
1:      ret
END
