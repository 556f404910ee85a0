// The wrong-path load crosses a line. Its first line is cached either way, and its second is not.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO victim
gadget:
        SECRET_STRIDE ebx
        mov eax, [probe]
        mov eax, [probe + 128]
        clflush [probe + 64]
        clflush [probe + 192]
        SLOW_ZERO rcx
        test rcx, rcx
        jz 1f
        mov eax, [probe + 62 + 2 * rbx]
1:      ret
END
