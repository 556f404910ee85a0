// Minimised from finding 8056e8d88a7a. On cassandra+stl with the fault split-load-bypass, a leak
// through stl by a load. It shows when secrets+0x33 is 3c and then ed.
// expect: leak
// needs: x86-64-v4
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        vmovdqu16 zmm0, zmmword ptr [secrets+0x1a98]
        ret
gadget:
        call .L0
        movq rax, xmm0
        mov edi, eax
        and edi, 0xfc0
        kxnorq k1, k0, k0
        vmovdqu32 zmm0 {k1}, zmmword ptr [rdi+secrets+0x2c8]
        vmovdqu16 zmmword ptr [secrets+0x0], zmm0
        vmovups ymm2, ymmword ptr [secrets+0x32]             // Speculation begins here (stl).
        movq rcx, xmm2
        mov edi, ecx
        and edi, 0x17f0
        movdqa xmm0, xmmword ptr [rdi+secrets+0x660]         // Leaks.
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x33
        .byte 0x3c
END_AREA secrets, 0x2000
