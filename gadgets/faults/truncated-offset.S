// A return goes a little more than 4 KiB. Cut to 12 bits, its offset names the code just after it.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO far_callee
        EVICT rsp
        ret
        .skip 64, 0x90
        LEAK_BY_LOAD
        .skip 4096 - 64, 0xcc

CRYPTO caller
gadget:
        mov eax, [secret]
        call crypto_far_callee
        ret
END
