// Minimised from finding b93f12ada0e4. On spt with the fault timing-only, a leak through pht by a
// division. It shows when secrets+0xf8f is 7b and then 91.
// expect: leak
#define SANDBOX
#define SET_UP movabs rdx, 0xb9000000; movabs rbx, 0xae
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x03
.L0:
        imul ebx, edx
        mov edx, dword ptr [secrets+0xe40]
        {disp32} jz .L1                                      // Speculation begins here (pht).
        mov edi, edx
        xor edx, edx
        div rdi                                              // Leaks.
.L1:
        xor eax, eax
        cmp byte ptr [r10+constants+0x8], 0x00
        {disp32} jz .L2
        mov edi, eax
        mov rax, qword ptr [rdi+secrets+0xf88]
.L2:
        dec r10d
        {disp32} jnz .L0

FUNCTION part14
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0xa
        .byte 0x5b
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xe43
        .byte 0x98
        .org secrets + 0xf8f
        .byte 0x7b
END_AREA secrets, 0x2000
