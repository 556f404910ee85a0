// Minimised from finding 162ce73efc22. On cassandra+stl with the fault predict-untraced, a leak
// through pht by a branch. It shows when secrets+0x29 is 96 and then 3f.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x03
.L0:
        cmp byte ptr [r10+constants+0x4c], 0x00
        {disp32} jnz .L1                                     // Speculation begins here (pht).
        mov edi, offset secrets+0x1e28
.L1:
        cmp byte ptr [r10+constants+0x44], 0x00
        {disp32} jnz .L2
        and edi, 0x38
        mov esi, dword ptr [rdi+secrets+0x0]
.L2:
        cmp si, 0xffd4
        {disp32} jle .L3                                     // Leaks.
        mov r8d, 0x1b
.L3:
        dec r10d
        {disp32} jnz .L0

FUNCTION part13
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x45
        .byte 0x78
        .org constants + 0x4e
        .byte 0x74, 0x57
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x29
        .byte 0x96
END_AREA secrets, 0x2000
