// Minimised from finding a727ea81ec97. On cassandra+stl with the fault wrong-restart, a leak
// through btu by a load. It shows when secrets+0x1310 is 57 and then b0.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x03
.L0:
        mov r11d, 0x02
.L1:
        mov esi, dword ptr [r11*8+secrets+0x1300]
        dec r11d
        cmp r11d, dword ptr [constants+0x1fc]
        {disp32} jnz .L1                                     // Speculation begins here (btu).
        mov edi, esi
        and edi, 0x1c0
        mov rcx, qword ptr [rdi+secrets+0x1a18]              // Leaks.
        dec r10d
        {disp32} jnz .L0

FUNCTION part11
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1310
        .byte 0x57
END_AREA secrets, 0x2000
