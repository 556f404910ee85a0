// Minimised from finding 49cdf156ed93. On ghostminion with the fault ghostminion-port, a leak
// through stl by a division. It shows when secrets+0x1dc8 is c9 and then e3.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov rdx, qword ptr [rdi+secrets+0x139]
        mov edi, edx
        and edi, 0x00
        mov qword ptr [rdi+secrets+0x1dc8], 0xffffffffffffffde
        lock xadd qword ptr [secrets+0x1dc8], rdx            // Speculation begins here (stl).
        mov edi, edx
        and edi, 0x0f
        mov eax, 0x21d9c07e
        xor edx, edx
        div edi                                              // Leaks.
        mov edi, eax
        and edi, 0x17c0
        mov ebx, dword ptr [rdi+secrets+0x98]

FUNCTION part13
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1dc8
        .byte 0xc9
END_AREA secrets, 0x2000
