// Returns outnumber calls. With the RSB empty, the BTB predicts them, and it can be trained.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO attack
gadget:
        push offset 1f
        lfence
        ret                     // Uses up the entry of the call to this function.
1:      lfence
        mov edi, offset table
        mov esi, offset transmit
        jmp dispatch
transmit:
        mov eax, [rdi]
        LEAK_BY_LOAD
        mov edi, offset secret
        mov esi, offset finish
dispatch:
        push rsi
        EVICT rsp
        ret
        int3
finish: xor edi, edi
        ret
END
