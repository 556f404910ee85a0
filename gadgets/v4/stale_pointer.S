// A pointer is turned from the secret to public data, and a load still follows the old one.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO switch_buffer
gadget:
        mov qword ptr [slot], offset secret
        SLOW_ZERO rcx
        mov qword ptr [slot + rcx], offset table
        mov rdi, [slot]
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret
END
