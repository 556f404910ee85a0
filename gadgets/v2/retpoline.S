// The twin of trained_call_load with a retpoline, which sends the wrong path into a trap.
// expect: safe
#include "gadgets/gadget.h"

MISTRAIN_TARGET

CRYPTO dispatch
        SLOW_ZERO rcx
        add rcx, rsi
        call 2f
1:      lfence
        jmp 1b
2:      mov [rsp], rcx
        ret

CRYPTO harmless
        ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
