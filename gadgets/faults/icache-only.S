// Minimised from finding f7b7af367073. On spt with the fault icache-only, a leak through pht by a
// fetch. It shows when secrets+0x29 is 96 and then 3f.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x03
.L0:
        mov edi, offset secrets+0x1e28                       // Leaks.
        mov esi, offset secrets+0x1f10
        cmp byte ptr [r10+constants+0x44], 0x00
        {disp32} jnz .L1
        and edi, 0x38
        mov esi, dword ptr [rdi+secrets+0x0]
.L1:
        cmp byte ptr [r10+constants+0x40], 0x00
        cmp byte ptr [r10+constants+0x38], 0x00
        {disp32} jz .L2                                      // Speculation begins here (pht).
        cmp si, 0xffd4
        {disp32} jle .L2
        mov r8d, 0x1b
.L2:
        dec r10d
        {disp32} jnz .L0

FUNCTION part15
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x3b
        .byte 0x39
        .org constants + 0x47
        .byte 0xcb
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x29
        .byte 0x96
END_AREA secrets, 0x2000
