// Minimised from finding 9c92039274ee. On cassandra+stl with the fault repetition-wraps, a leak
// through btu by a load. It shows when secrets+0xa39 is 02 and then 45.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x103
.L0:
        mov rcx, qword ptr [r10*8+secrets+0x240]
        dec r10d
        cmp r10d, dword ptr [constants+0x1fc]
        {disp32} jnz .L0                                     // Speculation begins here (btu).
        mov edi, ecx
        and edi, 0x1c0
        movzx rax, byte ptr [rdi+public+0x198]               // Leaks.
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xa39
        .byte 0x2
END_AREA secrets, 0x2000
