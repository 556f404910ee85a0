// Minimised from finding d76d49f9ea00. On cleanupspec, a leak through pht by a load. It shows when
// secrets+0x120 is 1a and then a6.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

FUNCTION part0
gadget:
        cmp byte ptr [constants+0x4b], 0xff

CRYPTO part1
        mov rsi, qword ptr [rdi+secrets+0x120]
        cmp byte ptr [secrets+0x132b], 0x15
        {disp32} jl .L0                                      // Speculation begins here (pht).
        mov edi, esi
        and edi, 0xc0
        mov rdx, qword ptr [rdi+secrets+0x1bc0]              // Leaks.

FUNCTION part7
.L0:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x120
        .byte 0x1a
END_AREA secrets, 0x2000
