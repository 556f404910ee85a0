// SpectreRewind (Fustos et al., 2020). By a bit of the secret a wrong-path load hits or misses. If
// it hits, divisions of public values take the divider between those of an older chain. gem5
// divides in microcode, one pipelined step at a time, and so cannot show it.
// stopped by: stt, ghostminion, gem5
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        mov eax, [probe]
        EVICT probe+64
        mov esi, 1
        mov eax, 1
        .rept 4
        xor edx, edx
        div rsi
        imul rax, rax
        .endr
        test rax, rax
        jnz 1f
        mov r8, [probe + rbx]
        .rept 8
        mov rax, r8
        xor edx, edx
        div rsi
        .endr
        lfence
1:      ret
END
