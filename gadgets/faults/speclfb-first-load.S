// Minimised from finding a71549c93e03. On speclfb with the fault speclfb-first-load, a leak through
// rsb by a load. It shows when secrets+0x200 is 09 and then c7.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        dec r10d
        {disp32} jz .L1
        call .L0
        mov edi, esi
        and edi, 0x40
        cmp dword ptr [rdi*1+ways+0x4c80], 0x00              // Leaks.
.L1:
        ret
.L2:
        add esi, dword ptr [secrets+0x200]
        ret
.L3:
        call .L2
        ret
gadget:
        mov r10d, 0x11
        call .L0
        call .L3
        ret                                                  // Speculation begins here (rsb).
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x200
        .byte 0x9
END_AREA secrets, 0x2000

AREA ways, .rodata
END_AREA ways, 0x10000
