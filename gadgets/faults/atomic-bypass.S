// Minimised from finding b96ffd1956b3. On cassandra+stl with the fault atomic-bypass, a leak
// through stl by a load. It shows when secrets+0xffb is f8 and then d3.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov rsi, qword ptr [secrets+0x39]
        mov edi, esi
        and edi, 0x00
        movups xmmword ptr [rdi+secrets+0xff7], xmm2
        lock xadd qword ptr [secrets+0xff8], rbx             // Speculation begins here (stl).
        mov edi, ebx
        mov rbx, qword ptr [rdi+secrets+0x7c0]               // Leaks.
        ret
gadget:
        call .L0

FUNCTION part9
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xffb
        .byte 0xf8
END_AREA secrets, 0x2000
