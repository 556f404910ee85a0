// Minimised from finding ac339687c94e. On cassandra+stl with the fault gate-open-rsb, a leak
// through pht by a load. It shows when secrets+0x32b is f1 and then 44.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        and edi, 0x08

FUNCTION part1
        cmp byte ptr [constants+0x25], 0xeb
        {disp32} jnle .L0                                    // Speculation begins here (pht).
        {disp32} jmp .L1
.L0:
        call .L1

CRYPTO part5
        mov rsi, qword ptr [rdi+secrets+0x328]
        mov edi, esi
        mov esi, dword ptr [rdi+secrets+0x15fa]              // Leaks.

FUNCTION part8
.L1:
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x25
        .byte 0xa7
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x32b
        .byte 0xf1
END_AREA secrets, 0x2000
