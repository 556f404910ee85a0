// Minimised from finding df255a598cc4. On cassandra+stl with the fault nearest-store-only, a leak
// through stl by a load. It shows when secrets+0x5c6 is cb and then 5e.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov ebx, dword ptr [rdi+secrets+0x108]
        movnti qword ptr [rdi+secrets+0x5c0], rbx
        mov dword ptr [rdi+secrets+0x4a0], ebx
        movsx rdx, word ptr [secrets+0x5c5]                  // Speculation begins here (stl).
        mov edi, edx
        mov rax, qword ptr [rdi+secrets+0x5c0]               // Leaks.
        ret

FUNCTION part7
gadget:
        call .L0
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x5c6
        .byte 0xcb
END_AREA secrets, 0x2000
