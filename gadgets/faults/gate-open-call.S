// Minimised from finding 0eee6b77c90b. On cassandra+stl with the fault gate-open-call, a leak
// through pht by a load. It shows when secrets+0x3 is ba and then 46.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov esi, dword ptr [rdi+secrets+0x0]                 // Leaks.
        mov edi, esi

FUNCTION part2
gadget:
        cmp byte ptr [constants+0x19], 0xc7
        {disp32} jo .L1                                      // Speculation begins here (pht).
        call .L0
.L1:
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x19
        .byte 0x72
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x3
        .byte 0xba
END_AREA secrets, 0x2000
