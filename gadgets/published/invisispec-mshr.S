// Minimised from finding 9b844b1d4c5c. On invisispec, a leak through pht by a load. It shows when
// secrets+0x1a41 is 85 and then f1.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

FUNCTION part0
gadget:
        cmp byte ptr [r8+constants+0x0], 0xd4
        {disp32} jns .L0                                     // Speculation begins here (pht).

CRYPTO part2
        mov bx, word ptr [rdi+secrets+0x1a40]
        mov edi, ebx
        and edi, 0x17ff
        mov rax, qword ptr [rdi+secrets+0x3f0]               // Leaks.

FUNCTION part6
.L0:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1a41
        .byte 0x85
END_AREA secrets, 0x2000
