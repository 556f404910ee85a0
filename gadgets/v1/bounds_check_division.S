// A wrong-path division holds the divider for as long as its operands say.
// stopped by: stt, ghostminion
// expect: leak
#include "gadgets/gadget.h"

MISTRAIN_BOUNDS_CHECK

CRYPTO victim
        EVICT bound
        cmp rdi, [bound]
        jae 1f
        mov rax, [table + rdi]
        mov ecx, eax
        and ecx, 0xff
        or ecx, 1
        mov edx, 0
        div rcx
1:      ret
END
