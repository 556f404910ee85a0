// Minimised from finding 8056e8d88a7a. On cassandra+stl with the fault split-load-bypass, a leak
// through stl by a load. It shows when secrets+0xc2 is 7e and then 05.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov rsi, qword ptr [rdi+secrets+0xfff]
        mov qword ptr [rdi+secrets+0xbf], rsi
        mov esi, dword ptr [secrets+0xbf]                    // Speculation begins here (stl).
        mov edi, esi
        prefetcht0 byte ptr [rdi+secrets+0x1ad0]             // Leaks.

FUNCTION part5
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xc2
        .byte 0x7e
END_AREA secrets, 0x2000
