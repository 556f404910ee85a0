// Minimised from finding ffdab7dd0af9. On speclfb, a leak through pht by a load. It shows when rcx,
// byte 0 is 02 and then b4.
// expect: leak
#define SANDBOX
#define SET_UP movabs rax, 0xad; movabs rcx, 0x2; movabs rdx, 0x6f53
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov edi, eax
        and edi, 0xc0
        mov si, word ptr [rdi+secrets+0x760]
        cmp byte ptr [constants+0xae], 0x19
        {disp32} jb .L1                                      // Speculation begins here (pht).
.L0:
        cmp r10d, dword ptr [constants+0x1fc]
        {disp32} jnz .L0
        movdqu xmmword ptr [rdi+secrets+0xf6], xmm0
        mov edi, edx
        and edi, 0xfc0
        xor rsi, qword ptr [rdi+secrets+0xfff]
        {disp32} jmp .L2
.L1:
        mov edi, ecx
        and edi, 0xc0
        mov eax, dword ptr [rdi+secrets+0x7c0]               // Leaks.

FUNCTION part15
.L2:
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0xae
        .byte 0x33
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
END_AREA secrets, 0x2000
