// Minimised from finding 87a3d7a61c61. On cleanupspec with the fault cleanupspec-overclean, a leak
// through stl by a store. It shows when secrets+0x1c80 is ab and then da.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        add rax, qword ptr [rdi+ways+0xd80]
        ret
gadget:
        cmp dword ptr [rdi*1+ways+0x4d80], 0x00
        mov rax, qword ptr [secrets+0x15be]
        cmp dword ptr [ways+0x5240], 0x00
        mov rcx, qword ptr [public+0x33c]
        mov ecx, dword ptr [secrets+0xffe]
        mov qword ptr [rdi+secrets+0x1c7f], rcx
        mov rax, qword ptr [secrets+0x1c7f]                  // Speculation begins here (stl).
        mov edi, eax
        and edi, 0x17f8
        mov dword ptr [rdi+secrets+0x4b0], eax               // Leaks.
        and edi, 0x1000
        mov word ptr [rdi+secrets+0xea0], ax
        and edi, 0x08
        lock xadd qword ptr [rdi+secrets+0x1e90], rax
        inc qword ptr [rdi+secrets+0xffe]
        call .L0
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xfff
        .byte 0x65
        .org secrets + 0x1c7f
        .byte 0x2f, 0xab
END_AREA secrets, 0x2000

AREA ways, .rodata
END_AREA ways, 0x10000
