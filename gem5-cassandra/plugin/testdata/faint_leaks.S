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
#elif defined(LOCKED_ACCESS)
        lock add [probe + rcx], eax
#elif defined(BEHIND_FALSE_DEPENDENCIES)
        // Each of these overwrites what is late, or follows what leaves a late scratch register.
        mov esi, edx
        add dl, [table]
        mov [slot], dl
        or byte ptr [slot + 8], dl
        lea rsi, [rcx]
        movd xmm0, edx
        movq xmm0, rsi
        movq rdx, xmm0
        test edx, edx
        movzx eax, byte ptr [probe + rdx]
#elif defined(AFTER_A_SQUASHED_FENCE)
        LATE_ZERO esi, 4
        test esi, esi
        jz 2f
        lfence
        int3
2:      mov eax, [probe + rcx]
#endif
        lfence
1:      ret
END
