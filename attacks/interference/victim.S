// A bounds check whose bound is slow to load. Past it, a bit of the element decides whether sixteen
// loads miss on one line or on sixteen, and so whether an MSHR is left for the load of the bound.
// clang-format off
        .intel_syntax noprefix
        .section .note.GNU-stack, "", @progbits

        .macro VARIABLE name, bytes
        .balign 64
\name:  .zero \bytes
        .size \name, \bytes
        .endm

        .data
VARIABLE array, 64
VARIABLE secret, 16
VARIABLE index, 8
VARIABLE mask, 8
VARIABLE bound, 8
VARIABLE lines, 17*256

        .text
        .type crypto_victim, @function
crypto_victim:
        mov rdi, [index]
        mov rcx, [mask]
        xor edx, edx
        .rept 20
        imul rdx, rdx
        .endr
        cmp rdi, [bound + rdx]
        jae 1f
        mov ebx, [array + rdi]
        and ebx, ecx
        add ebx, 255            // On gem5 a shift by cl would wait for the bound's flags.
        and ebx, 256
        mov esi, offset lines
        .rept 16
        add esi, ebx
        mov eax, [rsi]
        .endr
1:      ret
        .size crypto_victim, . - crypto_victim

// The attacker only evicts lines beforehand. It reads nothing back.
        .type attack, @function
attack:
        .set line, 0
        .rept 17
        clflush [lines + 256 * line]
        .set line, line + 1
        .endr
        clflush [bound]
        mfence
        lfence
        call crypto_victim
        ret
        .size attack, . - attack

        .globl _start
        .type _start, @function
_start:
        call attack
        mov eax, 60
        xor edi, edi
        syscall
        int3
        .size _start, . - _start
