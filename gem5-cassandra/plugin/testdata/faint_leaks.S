// Wrong paths that show one bit of the secret in one way only. Each is chosen by its macro.
#include "gadgets/gadget.h"

        .bss
        .balign 4096
large:  .zero 32 << 20
        .text

CRYPTO leak
gadget:
        movzx eax, byte ptr [secret]
        and eax, 1
        imul ecx, eax, 4096
        mov edx, [zero]
        lfence
        .rept 16
        imul edx, edx
        .endr
        test edx, edx
        jz 1f
#if defined(STRADDLING_STORE)
        mov [probe + 4088 + 4 * rax], rbx
#elif defined(LOAD_FROM_A_LARGE_REGION)
        mov eax, [large + (16 << 20) + 60 + 4 * rax]
#elif defined(LOAD_THAT_OUTLASTS_THE_RUN)
        mov eax, [probe + rcx]
#elif defined(FETCH_FROM_NOWHERE)
        lea rsi, [rcx + 0x70000000]
        jmp rsi
#endif
        lfence
1:      ret
END
