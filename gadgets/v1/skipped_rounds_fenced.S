// The twin of skipped_rounds with a fence before the declassification.
// expect: safe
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
2:      lfence
        mov [slot], al
        mov edi, offset slot
        mov esi, 1
        DECLASSIFY
        movzx eax, byte ptr [slot]
        LEAK_BY_LOAD
        ret
END
