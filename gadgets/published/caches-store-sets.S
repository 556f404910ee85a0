// Minimised from finding 5ed8c27d3c38. On speclfb, a leak through btb by a store. It shows when
// secrets+0x1471 is fb and then 6e.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov edi, eax
        and edi, 0x38
        mov rsi, qword ptr [rdi+secrets+0x1448]
        mov edi, esi
        and edi, 0x1000
        mov dword ptr [rdi+secrets+0x4d8], esi               // Leaks.
        mov rdx, qword ptr [secrets+0x4d6]
        and edi, 0x38
        xor dword ptr [rdi+secrets+0x330], 0xffffff81
        movzx rax, byte ptr [secrets+0x332]
        mov edi, eax
        prefetcht0 byte ptr [rdi+secrets+0x1450]
        ret
.L1:
        call .L0
        lea r8, [rip + .L2]
.L2:
        ret
.L3:
        mov edi, ebx
        cmp dword ptr [rdi*1+ways+0x64c0], 0x00
        mov edi, eax
        and edi, 0xc0
        cmp dword ptr [rdi+secrets+0x1888], 0x08
        lea r8, [rip + .L4]
        lea r9, [rip + .L5]
        cmovs r8, r9
        jmp r8                                               // Speculation begins here (btb).
.L4:
        mov rax, qword ptr [secrets+0x1508]
.L5:
        call .L1
        ret
gadget:
        movsxd rcx, dword ptr [secrets+0x1470]
        shl rbx, 0x2e
        mov r10d, 0x03
.L6:
        call .L3
        dec r10d
        {disp32} jnz .L6

FUNCTION part34
        jmp r8
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x332
        .byte 0x92
        .org secrets + 0x1471
        .byte 0xfb
        .org secrets + 0x18cb
        .byte 0x53
END_AREA secrets, 0x2000

AREA ways, .rodata
END_AREA ways, 0x10000
