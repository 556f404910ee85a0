// The load runs ahead of two late stores at once.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov qword ptr [slot + rcx], 7
        mov qword ptr [slot + rcx], 0   // Erases the secret, at an address that comes late.
        movzx eax, byte ptr [slot]
        LEAK_BY_LOAD
        ret
END
