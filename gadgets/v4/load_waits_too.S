// The twin of stale_secret_load whose load needs the store's late value, and longer.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov qword ptr [slot + rcx], 0   // Erases the secret, at an address that comes late.
        imul rcx, rcx
        imul rcx, rcx
        movzx eax, byte ptr [slot + rcx]
        LEAK_BY_LOAD
        ret
END
