// An indirect jump misses in the BTB and falls through into the crypto code beside it.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        add rcx, offset 1f
        jmp 2f
1:      ret
2:      jmp rcx

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
