// Minimised from finding b9f08bddb909. On cassandra+stl with the fault no-guard, a leak through btu
// by a load. It shows when rcx, byte 0 is eb and then 0f.
// expect: leak
#define SANDBOX
#define SET_UP movabs rax, 0x5b000000; movabs rcx, 0xeb
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        test byte ptr [public+0x2cd], 0x0f
        {disp32} jnz .L0
        {disp32} jmp .L1
.L0:
        mov r8d, 0xbf
.L1:
        cmp byte ptr [r8+constants+0x0], 0x24
        {disp32} jnle .L2                                    // Speculation begins here (btu).
        mov edi, eax
        and edi, 0xfc0
        mov rcx, qword ptr [rdi+secrets+0x368]
.L2:
        sar eax, cl
        mov edi, eax
        and edi, 0x17c0
        movzx rdx, word ptr [rdi+secrets+0x30]               // Leaks.
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0xbf
        .byte 0x6e
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
END_AREA secrets, 0x2000
