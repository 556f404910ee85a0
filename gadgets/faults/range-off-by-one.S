// Minimised from finding f7577838467e. On cassandra+stl with the fault range-off-by-one, a leak
// through rsb by a load. It shows when rsi, byte 3 is c7 and then 06.
// expect: leak
#define SANDBOX
#define SET_UP movabs rsi, 0xc7000000
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        ret                                                  // Speculation begins here (rsb).

FUNCTION part1
        mov edi, esi
        mov ebx, dword ptr [rdi+public+0x138]                // Leaks.

CRYPTO part3
gadget:
        call .L0

FUNCTION part4
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
END_AREA secrets, 0x2000
