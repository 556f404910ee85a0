// A wrong path runs off the end of non-crypto code into the crypto code beside it.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        jmp 2f
1:      ret
2:      test rcx, rcx
        jz 1b

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
