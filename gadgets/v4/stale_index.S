// An index is masked in memory, and a load sees it from before the mask.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO lookup
gadget:
        mov qword ptr [slot], 64
        SLOW_ZERO rcx
        and qword ptr [slot + rcx], 15
        mov rdi, [slot]
        movzx eax, byte ptr [table + rdi]
        LEAK_BY_LOAD
        ret
END
