// Minimised from finding 4044ffa88f94. On cleanupspec with the fault cleanupspec-split, a leak
// through pht by a load. It shows when rdx, byte 1 is a0 and then 30.
// expect: leak
#define SANDBOX
#define SET_UP movabs rdx, 0xa000
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        {disp32} jnz .L0                                     // Speculation begins here (pht).
        mov edi, edx
        and edi, 0x17c0
        mov ecx, dword ptr [rdi+secrets+0x3bf]               // Leaks.
.L0:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
END_AREA secrets, 0x2000
