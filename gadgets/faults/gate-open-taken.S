// Minimised from finding 5eebdf5da3c0. On cassandra+stl with the fault gate-open-taken, a leak
// through pht by a branch. It shows when secrets+0x8f0 is 38 and then b6.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

FUNCTION part0
.L0:
        cmp byte ptr [constants+0x78], 0xce
        {disp32} jp .L1                                      // Speculation begins here (pht).
        {disp32} jmp .L2

CRYPTO part3
.L1:
        test byte ptr [secrets+0x8f0], 0x07
        {disp32} jz .L2                                      // Leaks.
        mov rsi, qword ptr [secrets+0x8f0]

FUNCTION part6
.L2:
        ret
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
        .org secrets + 0x8f0
        .byte 0x38
END_AREA secrets, 0x2000
