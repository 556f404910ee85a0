// Minimised from finding 8ae2e8202a53. On cassandra+stl with the fault wide-vector-bypass, a leak
// through stl by a load. It shows when secrets+0x789 is 03 and then b1.
// expect: leak
// needs: x86-64-v3
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov ebx, dword ptr [secrets+0x0]
        mov edi, ebx
        and edi, 0x01
        mov rax, qword ptr [rdi+secrets+0xf10]
        mov dword ptr [rdi+secrets+0x788], eax
        vmovups ymm2, ymmword ptr [secrets+0x788]            // Speculation begins here (stl).
        movq rax, xmm2
        mov edi, eax
        and edi, 0xfc0
        mov eax, dword ptr [rdi+secrets+0xf15]               // Leaks.
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x789
        .byte 0x3
END_AREA secrets, 0x2000
