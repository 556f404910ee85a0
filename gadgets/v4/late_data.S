// The store's address is known early, but its data is not, and the load runs ahead of it.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov [slot], rcx
        movzx eax, byte ptr [slot]
        LEAK_BY_LOAD
        ret
END
