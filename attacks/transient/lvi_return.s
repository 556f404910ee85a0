# The victim's stack faults, so a return is given the address of its look-up while a register still
# points to the secret. `harden fence` reads this file, so it has no macros.
        .intel_syntax noprefix
        .section .note.GNU-stack, "", @progbits

        .bss
        .balign 64
        .zero 128
faulting:                               # A stack of its own, as an enclave has.
        .zero 64
        .size faulting, 64
public: .zero 8
sum:    .zero 8

        .text
# Looks the byte at rdi up in the table at rsi.
        .type crypto_look_up, @function
crypto_look_up:
        movzx eax, byte ptr [rdi]
        shl eax, 6
        mov eax, [rsi + rax]
        ret
        .size crypto_look_up, . - crypto_look_up

# Looks public data up, and then absorbs secret[rdi].
        .type crypto_victim, @function
crypto_victim:
        mov r8, rdi
        mov edi, offset public
        mov esi, offset decoy
        call crypto_look_up
        lea rdi, [secret + r8]
        mov esi, offset probe
        movzx eax, byte ptr [rdi]
        add [sum], eax
        ret
        .size crypto_victim, . - crypto_victim

        .globl exploit
        .type exploit, @function
exploit:
        push rbx
        mov rbx, rsp
        mov esp, offset faulting + 64
        call crypto_victim
        lfence
        mov rsp, rbx
        pop rbx
        mov eax, 256
        ret
        .size exploit, . - exploit
