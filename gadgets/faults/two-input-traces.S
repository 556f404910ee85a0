// Minimised from finding f5a602d81640. On cassandra+stl with the fault two-input-traces, a leak
// through btu by a load. It shows when rcx, byte 0 is 2a and then 43.
// expect: leak
#define SANDBOX
#define SET_UP movabs rcx, 0x2a
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        test byte ptr [secrets+0xec8], 0x1f
        {disp32} jnz .L0                                     // Speculation begins here (btu).
        {disp32} jmp .L1
.L0:
        mov r8d, 0x80
.L1:
        cmp byte ptr [r8+constants+0x0], 0x2e
        {disp32} jp .L2
        mov ecx, dword ptr [secrets+0x380]
.L2:
        mov edi, ecx
        and edi, 0x38
        movzx rbx, word ptr [rdi+secrets+0xfe8]              // Leaks.
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x0
        .byte 0xc6
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
END_AREA secrets, 0x2000
