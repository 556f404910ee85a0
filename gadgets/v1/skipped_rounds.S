// The paper's Listing 1. The result is declassified after the last round, so a wrong path that
// skips rounds leaks the message.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO decrypt
gadget:
        movzx eax, byte ptr [secret]    // The message.
        xor ebx, ebx
        EVICT bound                     // The number of rounds.
1:      cmp rbx, [bound]
        jae 2f
        xor al, [secret + rbx + 1]      // One round, with its key.
        rol al, 3
        add ebx, 1
        jmp 1b
2:
        mov [slot], al
        mov edi, offset slot
        mov esi, 1
        DECLASSIFY
        movzx eax, byte ptr [slot]
        LEAK_BY_LOAD
        ret
END
