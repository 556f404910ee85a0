// Minimised from finding 79421463275f. On cassandra+stl with the fault gate-open-jump, a leak
// through pht by a load. It shows when secrets+0x1169 is 9e and then 1b.
// expect: leak
#define SANDBOX
#define SET_UP movabs rax, 0xfbca
#include "gadgets/gadget.h"

FUNCTION part0
gadget:
        cmp byte ptr [constants+0x6f], 0xe3
        {disp32} jl .L0                                      // Speculation begins here (pht).
        shr rax, 0x12
.L0:
        {disp32} jmp .L1

CRYPTO part4
.L1:
        imul rcx, rax, 0xffffffffa361d2c5
        mov edi, ecx
        and edi, 0xfc0
        movzx rsi, word ptr [rdi+secrets+0xb28]
        mov edi, esi
        and edi, 0x1c0
        mov rdx, qword ptr [rdi+public+0x38]                 // Leaks.

FUNCTION part11
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1169
        .byte 0x9e
END_AREA secrets, 0x2000
