// A public input picks the loop count through a branch, so no data flows from the input to the
// loop's own branch. A trace of either count would be stale for the other.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO scan
gadget:
        mov ebx, 62
        cmp byte ptr [input], 1
        jne 1f
        mov ebx, 63
1:      SLOW_ZERO rdx
        add rdx, 64
2:      movzx eax, byte ptr [table + rbx]
        LEAK_BY_LOAD
        add ebx, 1
        cmp rbx, rdx
        jb 2b
        ret
END
