// Minimised from finding 7c4cdf49cfc1. On cassandra-ungated with the fault crypto-calls-on-rsb, a
// leak through rsb by a load. It shows when secrets+0x718 is 7b and then d0.
// expect: leak
#define SANDBOX
#define SET_UP movabs rbx, 0xcc
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        and edi, 0x1000
        add qword ptr [rdi+secrets+0xd78], rbx
        mov ebx, dword ptr [secrets+0xd78]
        mov edi, ebx
        and edi, 0xc0
        mov bl, byte ptr [rdi+secrets+0x658]                 // Leaks.
        ret

FUNCTION part7
gadget:
        mov r10d, 0x03
.L1:
        call .L0
        dec r10d
        {disp32} jnz .L1
        ret                                                  // Speculation begins here (rsb).
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0x658
        .byte 0x74
        .org secrets + 0x698
        .byte 0x5f
        .org secrets + 0x718
        .byte 0x7b
        .org secrets + 0xd78
        .byte 0x3f
END_AREA secrets, 0x2000
