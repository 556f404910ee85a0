// Minimised from finding 0e289e4cf918. On spt with the fault prefetch-only, a leak through pht by a
// load. It shows when secrets+0x1171 is 49 and then 16.
// expect: leak
#define SANDBOX
#define SET_UP movabs rsi, 0x5900
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x02
.L0:
        xchg dword ptr [secrets+0x1170], esi
        dec r10d
        cmp r10d, dword ptr [constants+0x1fc]
        {disp32} jnz .L0                                     // Speculation begins here (pht).
        mov edi, esi
        and edi, 0xfc0
        prefetcht0 byte ptr [rdi+secrets+0x5f8]              // Leaks.
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1171
        .byte 0x49
END_AREA secrets, 0x2000
