// A call that never returns is the last instruction before crypto code, so the RSB holds a crypto
// address.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION application
gadget:
        mov edi, offset secret
        SLOW_ZERO rcx
        jmp 2f
1:      lea rsp, [rsp + rcx + 8]
        ret
2:      call 1b

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
