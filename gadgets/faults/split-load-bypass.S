// Minimised from finding 8056e8d88a7a. On cassandra+stl with the fault split-load-bypass, a leak
// through stl by a load. It shows when secrets+0x40 is 29 and then 97.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        add r11d, 0x02
        mov al, byte ptr [r11*8+secrets+0x6ce]
        mov edi, eax
        and edi, 0x08
        mov qword ptr [rdi+secrets+0x3d], 0x4e
        mov dx, word ptr [secrets+0x3f]                      // Speculation begins here (stl).
        mov edi, edx
        and edi, 0xfc0
        mov rcx, qword ptr [rdi+secrets+0x900]               // Leaks.

FUNCTION part9
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x40
        .byte 0x29
END_AREA secrets, 0x2000
