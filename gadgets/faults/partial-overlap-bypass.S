// Minimised from finding 3bf53d8c18fa. On cassandra+stl with the fault partial-overlap-bypass, a
// leak through stl by a load. It shows when secrets+0x1b75 is 9b and then c8.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov rcx, qword ptr [rdi+secrets+0xba]
        movq xmm2, rcx
        movupd xmmword ptr [secrets+0x1b68], xmm2
        mov ebx, dword ptr [secrets+0x1b75]                  // Speculation begins here (stl).
        mov edi, ebx
        and edi, 0x38
        mov rbx, qword ptr [rdi+secrets+0x1b68]              // Leaks.
        ret

FUNCTION part8
.L1:
        call .L0
        ret
gadget:
        call .L1
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1b75
        .byte 0x9b
END_AREA secrets, 0x2000
