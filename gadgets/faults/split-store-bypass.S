// Minimised from finding 1d696489beb0. On cassandra+stl with the fault split-store-bypass, a leak
// through stl by a load. It shows when secrets+0x8 is 1e and then 7b.
// expect: leak
// needs: x86-64-v4
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        movdqa xmm1, xmmword ptr [rdi+public+0x120]
        vmovdqu16 zmmword ptr [rdi+secrets+0x7], zmm1
        mov rax, qword ptr [secrets+0x7]                     // Speculation begins here (stl).
        mov edi, eax
        and edi, 0x1c0
        movsx rsi, word ptr [rdi+secrets+0x11e0]             // Leaks.

FUNCTION part6
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x8
        .byte 0x1e
END_AREA secrets, 0x2000
