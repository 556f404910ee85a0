// Minimised from finding f82362684a3e. On spt with the fault tlb-only, a leak through pht by a
// store. It shows when secrets+0x11 is c0 and then b2.
// expect: leak
#define SANDBOX
#define SET_UP movabs rcx, 0x1500
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x03
.L0:
        cmp byte ptr [r10+constants+0x50], 0x00
        {disp32} jz .L1                                      // Speculation begins here (pht).
        mov edi, ecx
        and edi, 0x17f8
        mov qword ptr [rdi+secrets+0x0], rax                 // Leaks.
.L1:
        cmp byte ptr [r10+constants+0x1c], 0x00
        {disp32} jz .L2
        mov rcx, qword ptr [r10*8+secrets+0x0]
.L2:
        dec r10d
        {disp32} jnz .L0

FUNCTION part11
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x1e
        .byte 0x5
        .org constants + 0x53
        .byte 0x45
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x11
        .byte 0xc0
END_AREA secrets, 0x2000
