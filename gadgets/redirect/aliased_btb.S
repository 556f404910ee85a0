// A jump that never enters crypto code shares its BTB entry with one that does.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

FUNCTION attack
gadget:
        mov edi, offset table
        mov ecx, offset crypto_transmit
        call trainer
        mov edi, offset secret
        SLOW_ZERO rcx
        add rcx, offset harmless
        call victim
        ret

FUNCTION harmless
        ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret

FUNCTION trainer
        jmp rcx
        .skip 0x10000 - 2, 0xcc

FUNCTION victim
        jmp rcx
        int3
END
