// Minimised from finding 156ec439adc8. On cassandra+stl with the fault no-rollback, a leak through
// btu by a load. It shows when secrets+0x1301 is df and then aa.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
gadget:
        mov r10d, 0x03
        cmp byte ptr [r10+constants+0x54], 0x00
        {disp32} jnz .L0
.L0:
        cmp byte ptr [r10+constants+0x50], 0x00
        {disp32} jz .L1
        mov edi, ecx
        and edi, 0x17f8
        mov qword ptr [rdi+secrets+0x0], rax
.L1:
        cmp byte ptr [r10+constants+0x4c], 0x00
        {disp32} jz .L2
.L2:
        cmp byte ptr [r10+constants+0x48], 0x00
        {disp32} jnz .L3
.L3:
        cmp byte ptr [r10+constants+0x44], 0x00
        {disp32} jnz .L4
.L4:
        cmp byte ptr [r10+constants+0x40], 0x00
        {disp32} jz .L5
        sar ebx, cl
.L5:
        mov r11d, 0x02
.L6:
        mov edi, edx
        and edi, 0x08
        mov rcx, qword ptr [rdi+secrets+0x130f]
        mov esi, dword ptr [r11*8+secrets+0x1300]
        dec r11d
        cmp r11d, dword ptr [constants+0x1fc]
        {disp32} jnz .L6                                     // Speculation begins here (btu).
        mov edi, esi
        and edi, 0x1c0
        mov rcx, qword ptr [rdi+secrets+0x1a18]              // Leaks.

FUNCTION part28
        ret
        int3
END

AREA constants, .rodata
        .org constants + 0x43
        .byte 0xf9
        .org constants + 0x53
        .byte 0x45
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x1301
        .byte 0xdf
END_AREA secrets, 0x2000
