// Minimised from finding 1d696489beb0. On cassandra+stl with the fault split-store-bypass, a leak
// through stl by a load. It shows when secrets+0xb3f is 97 and then c4.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov rcx, qword ptr [rdi+secrets+0x5b7]
        mov qword ptr [secrets+0xb3b], rcx
        movsx rsi, word ptr [secrets+0xb3f]                  // Speculation begins here (stl).
        mov edi, esi
        and edi, 0xc0
        mov esi, dword ptr [rdi+secrets+0xffe]               // Leaks.

FUNCTION part6
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xb3f
        .byte 0x97
END_AREA secrets, 0x2000
