// Minimised from finding d3acba08c253. On spt with the fault masked-only, a leak through pht by a
// load. It shows when secrets+0x26f is 1c and then d4.
// expect: leak
// needs: x86-64-v3
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        vpunpckhqdq ymm0, ymm0, ymmword ptr [rdi+secrets+0x250]
        cmp byte ptr [r10+constants+0x50], 0x00
        {disp32} jnz .L0                                     // Speculation begins here (pht).
        vmovdqa ymm7, ymm0
        vpsrld ymm6, ymm0, 0x17
        vgatherdps ymm0, dword ptr [ymm6*8+secrets+0x250], ymm7 // Leaks.

FUNCTION part6
.L0:
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x50
        .byte 0x22
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x26f
        .byte 0x1c
END_AREA secrets, 0x2000
