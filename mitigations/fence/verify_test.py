import random

import pytest

from seqct import UsageError
from seqct.mitigations.fence.harden import harden
from seqct.mitigations.fence.verify import verify
from seqct.workloads.kernels.build import FOLDER, run

END = "pop %r11; lfence; jmp *%r11"


def assemble(folder, body, *flags):
    (folder / "f.s").write_text(f".globl f\n.type f,@function\nf: {body}\n")
    run("gcc", "-c", *flags, folder / "f.s", "-o", folder / "f.o")
    return folder / "f.o"


@pytest.mark.parametrize(
    "body",
    [
        "mov (%rdi),%rax; mov (%rax),%rbx",
        "mov (%rdi),%rax; mov %rbx,8(%rsi,%rax)",
        "mov (%rdi),%rax; prefetcht0 (%rax)",
        "mov (%rdi),%rax; clflush (%rax)",
        "mov (%rdi),%rax; mov $1,%al; mov (%rax),%rbx",
        "mov (%rdi),%ah; lea 1(%rax),%rcx; xchg %rcx,%rdx; movl $0,(%rdx)",
        "mov (%rdi),%rax; cmovz %rbx,%rax; movl $0,(%rax)",
        "mov (%rdi),%rax; bsf %rbx,%rax; movl $0,(%rax)",
        "cmp (%rdi),%rax; cmovz %rbx,%rcx; movl $0,(%rcx)",
        "cmp (%rdi),%rax; inc %rbx; jc 1f; 1:",
        "cmp (%rdi),%rax; shl %cl,%rbx; jz 1f; 1:",
        "mov (%rdi),%rcx; jrcxz 1f; 1:",
        "mov (%rdi),%rcx; loop 1f; 1:",
        "mov (%rdi),%rcx; rep stosb",
        "lodsb; xlat",
        "mov (%rdi),%rax; bt %rax,(%rsi)",
        "mov (%rdi),%rcx; div %rcx",
        "mov (%rdi),%rax; syscall",
        "mov (%rdi),%rsp; push %rax",
        "pop %rbp; leave",
        "popf; stosb",
        "mov (%rdi),%rax; wrfsbase %rax",
        "movdqu (%rdi),%xmm3; paddd %xmm3,%xmm4; movd %xmm4,%eax; movl $0,(%rax)",
        "vmovdqu (%rdi),%ymm1; vpgatherdd %ymm2,(%rsi,%ymm1),%ymm3",
        "vmovdqu (%rdi),%ymm1; vpmaskmovd %ymm2,%ymm1,(%rsi)",
        "kmovw (%rdi),%k1; vmovdqu32 %zmm20,(%rsi){%k1}",
        "vmovdqu32 (%rdi),%zmm31; vmovq %xmm31,%rax; movl $0,(%rax)",
        "vmovdqu (%rdi),%ymm1; pcmpistri $0,%xmm1,%xmm2; movl $0,(%rcx)",
        "fxrstor (%rdi); movq %xmm9,%rax; movl $0,(%rax)",
        "fldl (%rdi); fucomi; jp 1f; 1:",
        "mov (%rdi),%rax; call elsewhere",
        "mov (%rdi),%rax; jmp *%rbx",
        "mov (%rdi),%rax; call 1f; ud2; 1: movl $0,(%rax)",
        "mov (%rdi),%rax; jz 1f; lfence; 1: movl $0,(%rax)",
        "mov (%rdi),%rax; mfence; movl $0,(%rax)",
        'mov (%rdi),%rax; jmp 1f; .section .text.cold,"ax"; 1: movl $0,(%rax)',
    ],
)
def test_the_first_load_reaches_a_transmitter(tmp_path, body):
    result = verify(assemble(tmp_path, f"{body}; {END}"))
    first = result.unprotected[0]
    assert (result.verdict, first.kind, first.location.address) == ("violation", "load", "0x0")


@pytest.mark.parametrize(
    "body",
    [
        "mov (%rdi),%rax; lfence; mov (%rax),%rbx",
        "mov (%rdi),%rax; imul %rax,%rbx; mov %rbx,(%rsi)",
        "mov (%rdi),%rax; xor %eax,%eax; movl $0,(%rax)",
        "mov (%rdi),%rax; mov %ebx,%eax; movl $0,(%rax)",
        "add (%rdi),%rax; dec %rcx; jnz f",
        "mov (%rdi),%rax; nopl (%rax); lea (%rax),%rbx",
        "pop %rax; pop %rbx; push %rax",
        "rep movsb; movsb",
        "mov (%rdi),%rax; call 1f; ud2; 1:",
    ],
)
def test_a_value_that_is_only_computed_on_needs_no_fence(tmp_path, body):
    assert verify(assemble(tmp_path, f"{body}; {END}")).verdict == "pass"


def test_a_value_that_passes_through_memory_is_caught_at_its_reload(tmp_path):
    body = f"mov (%rdi),%rax; mov %rax,(%rsi); mov (%rsi),%rbx; movl $0,(%rbx); {END}"
    (found,) = verify(assemble(tmp_path, body)).unprotected
    assert (found.location.address, found.transmitter.address) == ("0x6", "0x9")


def test_what_gnu_as_leaves_is_listed(tmp_path):
    body = "mov (%rdi),%rax; call *(%rax); repe cmpsb; jmp *8(%rax); ret"
    result = verify(assemble(tmp_path, body, "-Wa,-mlfence-after-load=yes"))
    kinds = {each.kind for each in result.unprotected}
    assert kinds == {"call through memory", "repeated comparison", "jump through memory", "return"}


def test_a_guarded_return_is_accepted_only_on_request(tmp_path):
    elf = assemble(tmp_path, "ret", "-Wa,-mlfence-before-ret=shl")
    assert [each.kind for each in verify(elf).unprotected] == ["guarded return"]
    assert verify(elf, returns="guarded").verdict == "pass"
    bypassed = assemble(tmp_path, "jz 1f; notq (%rsp); notq (%rsp); lfence; 1: ret")
    assert verify(bypassed, returns="guarded").verdict == "violation"


def test_bytes_that_do_not_decode_are_no_pass(tmp_path):
    assert verify(assemble(tmp_path, f"{END}; .byte 6")).verdict == "inconclusive"


def test_linked_and_stripped_binaries_are_read(tmp_path):
    assemble(tmp_path, "mov (%rdi),%rax; mov (%rax),%rax; ret; .size f,.-f; .globl g; g: ret")
    harden(tmp_path / "f.s", output=tmp_path / "out.s")
    library = tmp_path / "f.so"
    run("gcc", "-shared", "-s", tmp_path / "out.s", "-o", library)
    assert verify(library, function="f").verdict == "pass"
    assert verify(library).verdict == "violation"  # The C runtime's own code.
    with pytest.raises(UsageError, match="matches no function"):
        verify(library, function="h*")
    for damaged in (library.read_bytes()[:5000], b"", (FOLDER / "aes.c").read_bytes()):
        library.write_bytes(damaged)
        with pytest.raises(UsageError, match="valid ELF"):
            verify(library)


REGISTERS = ("%rax", "%rbx", "%rsi", "%rdi")
FORMS = ("mov ({0}),{1}", "mov {0},({1})", "mov {0},{1}", "add {0},{1}", "jz .L{2}", "jmp .L{2}")


def random_program(rng, size=14):
    forms = rng.choices([*FORMS, "lfence"], (3, 1, 3, 2, 2, 1, 1), k=size)
    body = [form.format(*rng.sample(REGISTERS, 2), rng.randrange(size)) for form in forms]
    return "".join(f".L{n}: {each}; " for n, each in enumerate(body)) + "lfence; ud2"


def exploitable_loads(text):
    """By trying every path from every load, with no knowledge of machine code."""
    steps = [each.strip() for each in text.replace(":", ":;").split(";")]

    def reaches(at, injected, seen):
        if (at, injected) in seen or steps[at] == "lfence":
            return False
        seen.add((at, injected))
        name, _, operands = steps[at].partition(" ")
        source, _, destination = operands.partition(",")
        if any(f"({each})" in operands for each in injected) or (name == "jz" and "z" in injected):
            return True
        written = {destination, "z"} if name == "add" else {destination} & set(REGISTERS)
        spreads = source in injected or (name == "add" and destination in injected)
        injected = injected | written if spreads else injected - written
        following = [steps.index(f"{operands}:")] if name[0] == "j" else []
        following += [] if name == "jmp" else [at + 1]
        return any(reaches(each, injected, seen) for each in following)

    loads = [at for at, step in enumerate(steps) if step.startswith("mov (")]
    return sum(reaches(at + 1, frozenset([steps[at][-4:]]), set()) for at in loads)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_agree_with_a_search_of_every_path(tmp_path, seed):
    program = random_program(random.Random(seed))
    assert len(verify(assemble(tmp_path, program)).unprotected) == exploitable_loads(program)
    harden(tmp_path / "f.s", output=tmp_path / "out.s")
    assert exploitable_loads((tmp_path / "out.s").read_text().splitlines()[-1]) == 0
