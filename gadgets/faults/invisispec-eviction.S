// Minimised from finding 3bb1803ef883. On invisispec with the fault invisispec-eviction, a leak
// through pht by a load. It shows when secrets+0x4 is 56 and then 6d.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x04
.L0:
        mov rdx, qword ptr [r10*8+secrets+0x3]
        mov edi, edx
        and edi, 0x1c0
        mov eax, dword ptr [rdi+secrets+0x828]               // Leaks.
        dec r10d
        cmp r10d, dword ptr [constants+0x1fc]
        {disp32} jnz .L0                                     // Speculation begins here (pht).
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x4
        .byte 0x56
END_AREA secrets, 0x2000
