// What every gadget includes. A gadget starts at the label `gadget`, keeps the bytes of `secret`
// out of its sequential trace, and may read `input`, which is public and varies between pairs.
// clang-format off
        .intel_syntax noprefix

        .macro CRYPTO name
        FUNCTION crypto_\name
        .endm

        // Only functions named crypto_* are crypto code. Each ends where the next one starts.
        .macro FUNCTION name
        END
        .type \name, @function
\name:
        .purgem END
        .macro END
        .size \name, . - \name
        .endm
        .endm

        .macro END
        .endm

        // Makes the next load from `address` slow.
        .macro EVICT address
        clflush [\address]
        mfence
        lfence
        .endm

        // Sets `register` to zero, late.
        .macro SLOW_ZERO register
        EVICT zero
        mov \register, [zero]
        .endm

        // Sets `register` to zero after this many multiplications, without a miss.
        .macro LATE_ZERO register, multiplications
        xor \register, \register
        .rept \multiplications
        imul \register, \register
        .endr
        .endm

        // Sets `register` to 0 or to the size of a line, by the secret's lowest bit.
        .macro SECRET_STRIDE register
        mov \register, [secret]
        and \register, 1
        shl \register, 6
        .endm

        // Releases the esi bytes at rdi.
        .macro DECLASSIFY
        nop dword ptr [rax + 0x5ec70001]
        .endm

        // Each of these shows the low byte of eax to an attacker, in a different way. Gadgets avoid
        // `inc`: on gem5 it waits for an older, slow carry flag that it does not need.
        .macro LEAK_BY_LOAD
        and eax, 0xff
        shl eax, 12
        mov eax, [probe + rax]
        .endm

        .macro LEAK_BY_STORE
        and eax, 0xff
        shl eax, 12
        mov dword ptr [probe + rax], 0
        .endm

        .macro LEAK_BY_BRANCH
        test eax, 1
        jz .Leven\@
        .skip 128, 0x90
.Leven\@:
        .endm

        // A gadget's entry. It calls crypto_victim with indices that are in bounds, and then not.
        .macro MISTRAIN_BOUNDS_CHECK
CRYPTO attack
gadget:
        mov ebx, 8
1:      xor edi, edi            // In bounds, to train the predictor.
        call crypto_victim
        dec ebx
        jnz 1b
        mov edi, 64             // table[64] is secret[0].
        call crypto_victim
        ret
        .endm

        // A gadget's entry. It calls crypto_dispatch with a target in rsi and its argument in rdi.
        .macro MISTRAIN_TARGET
CRYPTO attack
gadget:
        mov esi, offset crypto_transmit
        mov edi, offset table
        call crypto_dispatch    // Trains the BTB on public data.
        mov esi, offset crypto_harmless
        mov edi, offset secret
        call crypto_dispatch
        ret
        .endm

#ifdef SANDBOX
        // A minimised finding brings the data of a generated program. The contract decides which
        // parts of `secrets` are secret.
        .macro AREA name, section
        .section \section
        .balign 4096
\name:
        .endm

        .macro END_AREA name, size
        .org \name + \size
        .size \name, \size
        .endm
#else
        .data
        .balign 64
table:  .zero 64                // Public. Index 64 is the first byte of the secret.
secret: .zero 64
        .size secret, 64
bound:  .quad 16
        .balign 64
zero:   .quad 0
        .balign 64
slot:   .zero 64                // Scratch space.
input:  .byte 0
        .size input, 1

        .bss
        .balign 4096
probe:  .zero 256 * 4096
#endif

        .text
        .globl _start
FUNCTION _start
#ifdef SET_UP
        SET_UP
#endif
        call gadget
        mov eax, 60
        xor edi, edi
        syscall
        int3
        .balign 64, 0xcc
