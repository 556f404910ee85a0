// Minimised from finding 845f288e9e29. On cassandra+stl with the fault lost-checkpoint, a leak
// through btu by a store. It shows when secrets+0x1481 is 21 and then 79.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        cmp byte ptr [constants+0xca], 0xe6
        {disp32} jl .L1
        mov edi, offset secrets+0x1d10
        mov esi, offset secrets+0x1d10
        mov ecx, 0x00
        rep movsq
        mov rbx, qword ptr [secrets+0x18b3]
        mov edi, ebx
        and edi, 0x04
        mov qword ptr [rdi+secrets+0x678], 0x65
.L1:
        ret
.L2:
        and rax, rbx
        call .L0
        ret
gadget:
        mov r10d, 0x03
.L3:
        cmp byte ptr [r10+constants+0x50], 0x00
        {disp32} jnz .L4                                     // Speculation begins here (btu).
        mov rsi, qword ptr [r10*8+secrets+0x1470]
        mov edi, esi
        and edi, 0x1000
        mov qword ptr [rdi+secrets+0x7], rsi                 // Leaks.
        mov eax, dword ptr [secrets+0x7]
        mov edi, eax
        and edi, 0x08
        xor dword ptr [rdi+secrets+0x1d10], eax
.L4:
        cmp byte ptr [r10+constants+0x4c], 0x00
        call .L2
        dec r10d
        {disp32} jnz .L3

FUNCTION part29
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x52
        .byte 0x9c
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1481
        .byte 0x21
END_AREA secrets, 0x2000
