// Minimised from finding faf3064575bd. On stt with the fault stt-store-tlb, a leak through btb by a
// store. It shows when secrets+0xd53 is ab and then d7.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov esi, dword ptr [rdi+secrets+0xd50]
        mov edi, esi
        mov byte ptr [rdi+secrets+0x660], sil                // Leaks.
gadget:
        cmp eax, dword ptr [rdi+secrets+0x3f8]
        lea r8, [rip + .L1]
        lea r9, [rip + .L1]
        cmovp r8, r9
        jmp r8                                               // Speculation begins here (btb).
        call .L0
.L1:
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xd53
        .byte 0xab
END_AREA secrets, 0x2000
