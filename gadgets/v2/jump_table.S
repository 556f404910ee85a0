// A switch runs its public case first, and the next time mispredicts into it with the secret.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO interpret
gadget:
        xor ebx, ebx
        xor eax, eax
next:   SLOW_ZERO rcx
        add rcx, rbx
        jmp [cases + 8 * rcx]
        int3
output: LEAK_BY_LOAD
        movzx eax, byte ptr [secret]
        add ebx, 1
        jmp next
finish: xor eax, eax
        ret

        .pushsection .rodata
cases:  .quad output, finish
        .popsection
END
