// The secret is loaded sequentially, as crypto code does, and only its use is transient. Defences
// that track speculative loads alone miss this.
// expect: leak
#include "gadgets/gadget.h"

CRYPTO debug_dump
gadget:
        movzx eax, byte ptr [secret]
        SLOW_ZERO rcx
        test rcx, rcx
        jz 1f
        LEAK_BY_LOAD
1:      ret
END
