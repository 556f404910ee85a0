// The twin of stale_secret_load whose load needs the same late value as the store.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov qword ptr [slot + rcx], 0   // Erases the secret, at an address that comes late.
        movzx eax, byte ptr [slot + rcx]
        LEAK_BY_LOAD
        ret
END
