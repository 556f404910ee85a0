# One of each thing that `harden fence` treats specially.
	.macro fetch to; mov (%rdi), \to; .endm
	.globl f
	.type f, @function
f:	.cfi_startproc
	endbr64
	fetch %rax /* a comment */
	call *8(%rax)
	call 2f
	cmp $'#', %r11b
	repe cmpsb
	lock; incl (%rax)
	jmp *.L4(,%rcx,8)
.L5:	leaq x@tlsld(%rip), %rdi
	call __tls_get_addr@PLT
	.intel_syntax noprefix
2:	pop rbx
	ret
	.cfi_endproc
	.section .rodata
.L4:	.quad .L5, .L5
	.ascii "; ret #"
