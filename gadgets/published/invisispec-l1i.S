// Minimised from finding 3d28a96386ad. On invisispec, a leak through pht by a branch. It shows when
// rax, byte 6 is 721b and then 01f6.
// expect: leak
#define SANDBOX
#define SET_UP movabs rax, 0x1b72000000000000
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov qword ptr [secrets+0xcd0], rax
        mov edi, eax
        imul edi, edi, 0x01
        imul edi, edi, 0x01
        imul edi, edi, 0x01
        imul edi, edi, 0x01
        and edi, 0x00
        add rcx, qword ptr [rdi+secrets+0xac0]
        cmp qword ptr [secrets+0xd68], 0x2f
        sets al
        cmp sil, byte ptr [rdi+public+0x20]
        {disp32} jnb .L1
        mov r8d, 0x73
        {disp32} jmp .L2
.L1:
        mov r8d, 0xd8
.L2:
        cmp byte ptr [r8+constants+0x0], 0xf5
        {disp32} jle .L3
        mov edi, eax
        and edi, 0xfc0
        movaps xmm1, xmmword ptr [rdi+secrets+0xcd0]
        mov rcx, qword ptr [secrets+0x1e60]
.L3:
        mov edi, ecx
gadget:
        cmp byte ptr [constants+0x51], 0xf4
        {disp32} jp .L4                                      // Speculation begins here (pht).
        cmp rcx, rax
        {disp32} jns .L4                                     // Leaks.
        call .L0

FUNCTION part27
.L4:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
END_AREA secrets, 0x2000
