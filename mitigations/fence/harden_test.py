import shutil
from pathlib import Path

import pytest

from seqct import UsageError
from seqct.mitigations.fence.harden import harden
from seqct.mitigations.fence.verify import verify
from seqct.workloads.kernels.build import run

IDIOMS = Path(__file__).parent / "testdata" / "idioms.c"


def hardened(folder, text, **options):
    (folder / "in.s").write_bytes(text.encode() + b"\n")
    result = harden(folder / "in.s", output=folder / "out.s", **options)
    return result, (folder / "out.s").read_text().strip()


@pytest.mark.parametrize(
    ("compiler", "flags", "options"),
    [
        ("gcc", "-O0", {}),
        ("gcc", "-O2 -g -fPIC", {}),
        ("gcc", "-O2 -fno-pie -fcf-protection", {}),
        ("gcc", "-O2 -fno-pie -masm=intel", {}),
        ("gcc", "-Os -fno-plt -masm=intel", {"mode": "every-load"}),
        ("gcc", "-O3 -mtune=k8", {"mode": "return-only"}),
        ("gcc", "-O2 -masm=intel", {"returns": "guarded"}),
        ("gcc", "-O2 -mindirect-branch=thunk", {"returns": "guarded"}),
        ("clang", "-O2 -g -fPIC", {}),
        ("clang", "-O2 -fno-pie -masm=intel", {}),
    ],
)
def test_compiler_output_behaves_as_before_and_verifies(tmp_path, compiler, flags, options):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    run(compiler, *flags.split(), "-S", IDIOMS, "-o", tmp_path / "in.s")
    harden(tmp_path / "in.s", output=tmp_path / "out.s", **options)
    for name in ("in", "out"):
        run(compiler, "-c", tmp_path / f"{name}.s", "-o", tmp_path / f"{name}.o")
        run("gcc", "-no-pie", tmp_path / f"{name}.o", "-o", tmp_path / name)
    assert run(tmp_path / "out") == run(tmp_path / "in")
    assert verify(tmp_path / "in.o").verdict == "violation"
    returns = options.get("returns", "jump")
    left = {each.kind for each in verify(tmp_path / "out.o", returns=returns).unprotected}
    if options.get("mode") == "return-only":
        assert "load" in left and "return" not in left
    else:
        assert not left
        linked = verify(tmp_path / "out", function=["*call", "crowded"], returns=returns)
        assert linked.verdict == "pass"


def test_r11_survives_a_call_when_the_caller_relies_on_it(tmp_path):
    text = """
    inner: ret
    outer: call inner; jmp inner
    .globl main
    main: mov $42,%r11; call outer; lea -42(%r11),%rax; ret
    .section .note.GNU-stack,"" """
    hardened(tmp_path, text)
    run("gcc", tmp_path / "out.s", "-o", tmp_path / "out")
    run(tmp_path / "out")


@pytest.mark.parametrize("returns", ["jump", "guarded"])
@pytest.mark.parametrize("flags", ["-mcmodel=large", "-mforce-indirect-call -masm=intel"])
def test_gcc_may_keep_r11_across_an_indirect_call(tmp_path, flags, returns):
    run("gcc", "-O2", *flags.split(), "-S", IDIOMS.with_name("kept.c"), "-o", tmp_path / "in.s")
    harden(tmp_path / "in.s", output=tmp_path / "out.s", returns=returns)
    for name in ("in", "out"):
        run("gcc", tmp_path / f"{name}.s", "-o", tmp_path / name)
    assert run(tmp_path / "out") == run(tmp_path / "in")


@pytest.mark.parametrize("returns", ["jump", "guarded"])
@pytest.mark.parametrize(
    "transfer",
    [
        "call *%rax",
        "call *(%rsp)",
        "call *slot(%rip)",
        "call forward",
        "call *%rax; call plain",
        "call plain; call *(%rsp)",
        "call thunk",
        "call outside; call *%rax",
        "lea 1f(%rip),%rax; mov %rax,-8(%rsp); stc; jmp *-8(%rsp); 1: adc -8(%rsp),%r11; "
        "sub %rax,%r11; add %r10,%rax",
        "lea passed(%rip),%rax; mov %rax,(%rsp); call *(%rsp)",
    ],
)
def test_every_register_survives_every_kind_of_branch(tmp_path, transfer, returns):
    text = f"""
    .type leaf,@function; leaf: inc %rcx; ret
    .type passed,@function; passed: inc %r11; ret
    plain: ret
    forward: jmp *slot(%rip)
    .globl main
    main: lea leaf(%rip),%rax; push %rax; mov $40,%r11; mov $1,%ecx
    {transfer}
    lea -42(%r11,%rcx),%rax; pop %rdx; ret
    .data; slot: .quad leaf
    .section .note.GNU-stack,"" """
    other = tmp_path / "other.s"
    other.write_text(".globl thunk, outside; thunk: jmp *%rax; outside: ret\n")
    hardened(tmp_path, text, returns=returns)
    run("gcc", "-c", tmp_path / "out.s", "-o", tmp_path / "out.o")
    assert verify(tmp_path / "out.o", returns=returns).verdict == "pass"
    for name in ("in.s", "out.o"):
        run("gcc", "-z", "noexecstack", tmp_path / name, other, "-o", tmp_path / "program")
        run(tmp_path / "program")


def test_every_arm_of_a_conditional_is_hardened(tmp_path):
    text = """f: mov (%rdi),%rax
    .ifdef FAST; mov (%rax),%rax; mov (%rax),%rax; ret
    .else; .ifndef CLEAR; .set CLEAR_IT, 0; .else; .set CLEAR_IT, 1; .endif
    .if CLEAR_IT; xor %eax,%eax; .endif; .endif
    call *(%rax); ret"""
    assert "each of CLEAR, FAST" in hardened(tmp_path, text)[0].notes[0]
    for symbols in ([], ["FAST"], ["CLEAR"], ["FAST", "CLEAR"]):
        options = [f"--defsym={each}=7" for each in symbols]
        run("as", *options, tmp_path / "out.s", "-o", tmp_path / "out.o")
        assert verify(tmp_path / "out.o").verdict == "pass"


def test_a_computed_goto_takes_a_register_that_its_labels_do_not_need(tmp_path):
    text = "f: lea 1f(%rip),%rcx\njmp *(%rdi,%rax,8)\n1: lea (%r10,%r11),%rax; ret"
    assert "mov (%rdi,%rax,8), %rax; lfence; jmp *%rax" in hardened(tmp_path, text)[1]


def test_one_fence_serves_all_the_loads_before_it(tmp_path):
    _, text = hardened(tmp_path, "mov (%rdi),%rax\nmov (%rsi),%rbx\nmov %rax,(%rax,%rbx)\nud2")
    assert text == "mov (%rdi),%rax\nmov (%rsi),%rbx\nlfence; mov %rax,(%rax,%rbx)\nud2"


def test_a_fence_is_kept_out_of_a_loop(tmp_path):
    loop = "1: add (%rax),%rbx\nadd $8,%rax\ndec %rcx\njnz 1b\nud2"
    _, text = hardened(tmp_path, f"mov (%rdi),%rax\n{loop}")
    assert text == f"mov (%rdi),%rax; lfence\n{loop}"


def test_every_load_mode_fences_each_load(tmp_path):
    result, text = hardened(tmp_path, "add (%rdi),%rax\npop %rbx\nud2", mode="every-load")
    assert (text, result.fences) == ("add (%rdi),%rax; lfence\npop %rbx; lfence\nud2", 2)


@pytest.mark.parametrize("ret", ["ret", "rep ret", "rep; ret", "RETQ # ret", ".byte 0xf3,0xc3"])
def test_each_spelling_of_a_return_is_replaced(tmp_path, ret):
    _, text = hardened(tmp_path, f"f: nop; {ret}")
    assert text.startswith("f: nop; pop %r11; lfence; jmp *%r11")


def test_hardening_twice_changes_nothing(tmp_path):
    _, once = hardened(tmp_path, "f: mov (%rdi),%rax; call *(%rax); ret")
    assert hardened(tmp_path, once)[1] == once


def test_handwritten_assembly_keeps_its_macros_conditionals_and_tables(tmp_path):
    text = """
    .macro fetch to; mov (%rdi),\\to; .endm
    f: fetch %rax /* ret
    ; ret */
    .if 0
    ret
    .else
    lock
    incl (%rax)
    .endif
    cmp $'#', %bl; ret
    table: .long 0xc3c3c3c3
    .data; .ascii "; ret #" """
    result, output = hardened(tmp_path, text)
    assert (result.replaced_returns, result.fences) == (1, 2)
    assert "lfence; lock\n" in output and '"; ret #"' in output
    assert "from line 12" in result.lines()[-1]


def test_bom_crlf_and_foreign_names_work(tmp_path):
    source, output = tmp_path / "clé.s", tmp_path / "sortie é.s"
    source.write_bytes("\ufeffdéjà:\r\n\tjmp *(%rdi) # é\r\n".encode())
    harden(source, output=output)
    assert output.read_bytes().decode() == "déjà:\r\n\tmov (%rdi), %r11; lfence; jmp *%r11 # é\r\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nop\nbogus %rax", "in.s:2:.*bogus"),
        ("nop\nlret", "in.s:2: .* cannot be protected"),
        ("nop\n.byte 6", "in.s:2: .* cannot be protected"),
        ("nop\nret $8", "in.s:2: .* pops arguments"),
        ("nop\njmp .+3\nnop\nud2", "in.s:2: .* fixed distance"),
        ("push %rax\nret", "in.s:2: .* retpoline"),
        (".macro m; nop; ret; .endm\nm", "in.s:2: .* expand its macro"),
        ("nop\n.rept 2\nmov (%rax),%rax\n.endr\nud2", "in.s:2: .* inside a macro"),
        ("f: lea 1f(%rip),%rax\njmp *(%rsp,%r11)\n1: add %r11,%r10; ret", "in.s:2: .* no register"),
        (".ifndef N; N = 1; .endif; M = N\n.if M > 2; ret; .endif", "in.s:2: .* from outside"),
        (".ifndef N; N = 1; .endif\n.rept N; nop; .endr", "in.s:2: .* from outside"),
        (".ifdef N; .endif; .macro m n; .if \\n; nop; .endif; .endm\nm N", "in.s:2: .* outside"),
        (".macro m; nop; ret; .endm\n.ifdef A; m; .endif", "in.s:2: .* expand its macro"),
        ("\n" + "".join(f".ifdef A{n}; .endif;" for n in range(6)), "in.s:2: over 5 symbols"),
        ("nop\ncall __morestack; ret", "in.s:2: .* -fsplit-stack"),
        ("nop\ncall *x@TLSCALL(%rax)\nud2", "in.s:2: .* linker"),
        ("nop\n.code32\nret", "in.s:2: only 64-bit"),
        ("nop\n#define X ret", "in.s:2: .* preprocessor"),
        ('.section .gnu.lto_f,"e"\n.byte 1', "in.s:2: .* -flto"),
        ("\x7fELF\0", "not assembly"),
    ],
)
def test_what_cannot_be_protected_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        hardened(tmp_path, text)
    assert not (tmp_path / "out.s").exists()


def test_the_input_is_never_overwritten(tmp_path):
    source = tmp_path / "in.s"
    source.write_text("ret\n")
    with pytest.raises(UsageError, match="is the input"):
        harden(source, output=source)
    with pytest.raises(UsageError, match="unknown mode"):
        harden(source, output=tmp_path / "out.s", mode="half")
    assert source.read_text() == "ret\n"
