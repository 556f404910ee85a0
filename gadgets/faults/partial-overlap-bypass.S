// Minimised from finding 3bf53d8c18fa. On cassandra+stl with the fault partial-overlap-bypass, a
// leak through stl by a load. It shows when secrets+0x1075 is 26 and then 1a.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov ecx, dword ptr [r10*8+secrets+0x19c0]
        mov edi, ecx
        and edi, 0x08
        mov eax, dword ptr [rdi+secrets+0xfb0]
        mov edi, eax
        and edi, 0x01
        mov byte ptr [rdi+secrets+0xfb4], 0x97
        mov edx, dword ptr [secrets+0xfb4]                   // Speculation begins here (stl).
        mov edi, edx
        and edi, 0xc0
        mov edx, dword ptr [rdi+secrets+0xfb4]
        mov edi, edx
        and edi, 0x17ff
        mov ecx, dword ptr [rdi+secrets+0x8f]                // Leaks.
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xfb4
        .byte 0xe4
        .org secrets + 0x1075
        .byte 0x26
END_AREA secrets, 0x2000
