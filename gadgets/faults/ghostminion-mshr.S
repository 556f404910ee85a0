// Minimised from finding 58eb98aa5708. On ghostminion with the fault ghostminion-mshr, a leak
// through stl by a load. It shows when secrets+0xffd is 81 and then ee.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov rsi, qword ptr [secrets+0x173f]
        mov qword ptr [rdi+secrets+0xffc], rsi
        mov rcx, qword ptr [secrets+0xffc]                   // Speculation begins here (stl).
        mov edi, ecx
        and edi, 0x1ff
        movsx rcx, word ptr [rdi+public+0xff]                // Leaks.
        ret
.L1:
        lea r8, [rip + .L0]
        call r8
        ret
.L2:
        call .L1

FUNCTION part11
        ret

CRYPTO part12
gadget:
        call .L2

FUNCTION part13
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xffc
        .byte 0x49, 0x81
END_AREA secrets, 0x2000
