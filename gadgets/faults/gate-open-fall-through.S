// Minimised from finding e2f851d821e3. On cassandra+stl with the fault gate-open-fall-through, a
// leak through pht by a branch. It shows when secrets+0x1866 is b2 and then 00.
// expect: leak
#define SANDBOX
#define SET_UP movabs rdx, 0xd36f
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov edi, edx
        and edi, 0x17ff
        cmp qword ptr [rdi+secrets+0x4f7], 0xffffffffffffffaa
        {disp32} jp .L1                                      // Leaks.
        mov r8d, 0x08

FUNCTION part5
gadget:
.L1:
        cmp byte ptr [constants+0x8], 0x30
        {disp32} jl .L2                                      // Speculation begins here (pht).

CRYPTO part7
        call .L0

FUNCTION part8
.L2:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1866
        .byte 0xb2
END_AREA secrets, 0x2000
