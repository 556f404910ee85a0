// Minimised from finding df11bfe72fe3. On cassandra+stl with the fault predict-on-miss, a leak
// through pht by a load. It shows when secrets+0x1310 is 57 and then b0.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r11d, 0x02
.L0:
        mov esi, dword ptr [r11*8+secrets+0x1300]
        dec r11d
        cmp r11d, dword ptr [constants+0x1fc]
        {disp32} jnz .L0                                     // Speculation begins here (pht).
        mov edi, esi
        and edi, 0x1c0
        mov rcx, qword ptr [rdi+secrets+0x1a18]              // Leaks.

FUNCTION part8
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
