// Minimised from finding a61d93dba89e. On cleanupspec with the fault cleanupspec-store, a leak
// through pht by a load. It shows when secrets+0xe13 is b5 and then da.
// expect: leak
#define SANDBOX
#include "gadgets/gadget.h"

CRYPTO part0
.L0:
        mov r10d, 0x03
.L1:
        mov qword ptr [rdi+secrets+0x23d], rcx
        mov sil, byte ptr [r10*8+secrets+0xa28]
        mov qword ptr [secrets+0xe12], rsi
        mov rbx, qword ptr [secrets+0xe12]
        mov edi, ebx
        and edi, 0xfc0
        mov esi, dword ptr [rdi+secrets+0xa98]               // Leaks.
        dec r10d
        {disp32} jnz .L1
        ret

FUNCTION part11
gadget:
        cmp qword ptr [public+0x378], 0xfffffffffffffff0
        {disp32} jnbe .L2                                    // Speculation begins here (pht).
        mov r8d, 0x2d

CRYPTO part14
.L2:
        xor esi, esi
        call .L0

FUNCTION part16
        ret
        int3
END

AREA constants, .rodata
END_AREA constants, 0x200

AREA public, .data
END_AREA public, 0x400

AREA secrets, .data
        .org secrets + 0xe12
        .byte 0xbb, 0xb5
END_AREA secrets, 0x2000
