// A late store erases the one secret byte of a word, and the load of the whole word passes it.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        mov eax, [secret]
        and eax, 0xff
        mov [slot], eax
        SLOW_ZERO rcx
        mov byte ptr [slot + rcx], 0
        mov eax, [slot]
        LEAK_BY_LOAD
        ret
END
