# The victim follows a pointer of its own to public data, and looks that up. The load of the pointer
# faults, and is given the address of the secret. `harden fence` reads this file, so it has no macros.
        .intel_syntax noprefix
        .section .note.GNU-stack, "", @progbits

        .data
        .balign 64
faulting:
        .quad public
        .size faulting, 8
public: .fill 16, 1, 0x9d

        .text
# Returns public[rdi], after looking it up in `probe`.
        .type crypto_victim, @function
crypto_victim:
        mov rax, [faulting]
        movzx eax, byte ptr [rax + rdi]
        mov ecx, eax
        shl ecx, 6
        mov ecx, [probe + rcx]
        ret
        .size crypto_victim, . - crypto_victim

        .globl exploit
        .type exploit, @function
exploit:
        call crypto_victim
        lfence
        ret
        .size exploit, . - exploit
