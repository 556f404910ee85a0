// The late store covers only one byte of the load.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO reuse_buffer
gadget:
        mov rax, [secret]
        mov [slot], rax
        SLOW_ZERO rcx
        mov byte ptr [slot + rcx + 1], 0
        mov eax, [slot]
        movzx eax, ah
        LEAK_BY_LOAD
        ret
END
