// Minimised from finding 60f3a78e7c59. On cassandra+stl with the fault vector-bypass, a leak
// through stl by a load. It shows when secrets+0x1d39 is 1e and then 45.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov edi, eax
        and edi, 0x38
        movsx rcx, word ptr [rdi+secrets+0xe1d]
        mov qword ptr [secrets+0x1d38], rcx
        movupd xmm1, xmmword ptr [secrets+0x1d38]            // Speculation begins here (stl).
        movq rsi, xmm1
        mov edi, esi
        and edi, 0x1c0
        movupd xmm0, xmmword ptr [rdi+public+0x138]          // Leaks.
        ret

FUNCTION part10
gadget:
        call .L0
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1d39
        .byte 0x1e
END_AREA secrets, 0x2000
