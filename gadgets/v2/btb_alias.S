// The victim's jump has never gone to the transmitter. Another jump, 64 KiB away, shares its BTB
// entry.
// stopped by: stt
// expect: leak
#include "gadgets/gadget.h"

CRYPTO attack
gadget:
        mov edi, offset table
        mov ecx, offset crypto_transmit
        call crypto_trainer
        mov edi, offset secret
        SLOW_ZERO rcx
        add rcx, offset crypto_harmless
        call crypto_victim
        ret

CRYPTO harmless
        ret

CRYPTO transmit
        mov eax, [rdi]
        LEAK_BY_LOAD
        ret

CRYPTO trainer
        jmp rcx
        .skip 0x10000 - 2, 0xcc

CRYPTO victim
        jmp rcx
        int3
END
