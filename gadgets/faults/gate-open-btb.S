// Minimised from finding 760ba0be3467. On cassandra+stl with the fault gate-open-btb, a leak
// through btb by a load. It shows when secrets+0x3 is d3 and then 00.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov rcx, qword ptr [r10*8+secrets+0x0]
        mov edi, ecx
        or qword ptr [rdi+secrets+0x0], 0xffffffffffffffb1   // Leaks.

FUNCTION part3
gadget:
        cmp byte ptr [constants+0xdd], 0x19
        lea r9, [rip + .L1]
        cmovnz r8, r9
        jmp r8                                               // Speculation begins here (btb).
        lea r8, [rip + .L0]
        call r8
.L1:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x3
        .byte 0xd3
END_AREA secrets, 0x2000
