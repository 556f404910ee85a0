// The twin of stale_secret_load with a fence after the store.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov qword ptr [slot + rcx], 0   // Erases the secret, at an address that comes late.
        lfence
        movzx eax, byte ptr [slot]
        LEAK_BY_LOAD
        ret
END
