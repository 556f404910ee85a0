// The store's data is late but its address is not, so the load waits for it.
// expect: safe
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov [slot], rcx
        xor edx, edx
        .rept 8
        imul edx, edx           // Gives the store time to find its address.
        .endr
        movzx eax, byte ptr [slot + rdx]
        LEAK_BY_LOAD
        ret
END
