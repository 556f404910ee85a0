"""A secret test may be all that keeps code from trapping, hanging or having an effect."""

import shutil
import subprocess

import pytest

from seqct import UsageError
from seqct.mitigations.pages.harden import harden
from seqct.mitigations.pages.testing import HEAD, TESTDATA, harden_and_compare, hardened, verdict

SANITIZE = "-fsanitize=address,bounds,shift,signed-integer-overflow,vla-bound"


@pytest.mark.parametrize(
    ("options", "compilers"),
    [
        ({}, ["gcc -O0", "gcc -O3 -ftrapv", f"gcc -O1 {SANITIZE}", "clang -O2"]),
        ({"optimise": False}, ["gcc -O2"]),
    ],
)
def test_guarded_code_is_harmless_when_its_guard_fails(tmp_path, options, compilers):
    source, output = TESTDATA / "guarded.c", tmp_path / "out.c"
    harden(source, output=output, secret="key", table=["box", "rows"], **options)

    def results(compiler, file):
        strict = ("-Wall", "-Wextra", "-Werror", "-fno-sanitize-recover=all")
        driver = (f'-DGUARDED="{file}"', TESTDATA / "guarded_main.c")
        subprocess.run([*compiler.split(), *strict, *driver, "-o", tmp_path / "a"], check=True)
        return subprocess.check_output([tmp_path / "a"], timeout=60)

    expected = results("gcc -O1", source)
    for each in compilers:
        assert not shutil.which(each.split()[0]) or results(each, output) == expected


def test_an_address_that_is_there_is_touched_either_way(tmp_path):
    text = f"""{HEAD}
    uint8_t far[3 * 4096], *volatile nowhere;
    void add(uint8_t *to, unsigned n, unsigned d, int secret) {{
      if (secret) for (unsigned i = 0; i < n; ++i) to[i] += far[n + i % d];
      if (secret) memset(to, 1, n / 2);
    }}
    void workload(void) {{
      add(far + 8192, 8, 3, key[0] & 1), add(output, 4, 2, key[1] & 1);
      output[9] = far[8199] + 1;
    }}"""
    _, before, after = harden_and_compare(tmp_path, text, secret="key")
    assert (verdict(before), verdict(after)) == ("not-constant-time", "pass")


def test_check_sees_the_same_missing_pages_as_the_kernel(tmp_path):
    text = f"""{HEAD}
    static const uint8_t constant[8] = {{1}};
    uint8_t *volatile missing = (uint8_t *)0x10000000000, *volatile fixed = (uint8_t *)constant;
    volatile uint8_t never;
    __attribute__((noinline)) void copy(uint8_t *to, const uint8_t *from, int secret) {{
      if (secret) *to = *from;
    }}
    void workload(void) {{
      copy(output, missing, key[0] & never), copy(fixed, output, key[0] & never);
      copy(output, constant, key[1] & 1);
    }}"""
    _, before, after = harden_and_compare(tmp_path, text, secret="key")
    assert (verdict(before), verdict(after)) == ("not-constant-time", "pass")


@pytest.mark.parametrize("optimise", [True, False])
def test_a_dummy_arm_does_not_undo_another_threads_stores(tmp_path, optimise):
    text = """void *memset(void *, int, unsigned long);
    void add(unsigned key, unsigned *p) {
      if (key) ++p[0], memset(p + 1, 0, 4), memcpy(p + 2, p, 4);
    }"""
    hardened(tmp_path, text, optimise=optimise)
    sources = (tmp_path / "out.c", TESTDATA / "owned.c")
    subprocess.run(["gcc", "-O2", "-pthread", *sources, "-o", tmp_path / "a"], check=True)
    assert subprocess.check_output([tmp_path / "a"], timeout=60) == b"0 lost"


def test_a_constant_result_is_still_returned(tmp_path):
    text = f"""{HEAD}
    #pragma GCC diagnostic ignored "-Wignored-qualifiers"
    static const int first(void) {{
    #if defined(__x86_64__)
      if (key[0] & 1) return 5;
    #endif
      return 7;
    }}
    void workload(void) {{ output[0] = first(); }}"""
    harden_and_compare(tmp_path, text, secret="key")


def test_an_address_that_is_proved_needs_no_system_call(tmp_path):
    text = """static void add(int *to) { for (int i = 0; i < 4; ++i) to[i] += i; }
    int a[4], b[2][6]; void f(int n) { if (key) add(a), add(b[1] + 2), a[n] = 1; }"""
    hardened(tmp_path, text)
    assert "syscall" not in (tmp_path / "out.c").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("void f(int *p) { if (key) __atomic_fetch_add(p, 1, 0); }", "construct"),
        ("void f(int *p) { if (key) __sync_fetch_and_add(p, 1); }", "not defined here"),
        ("_Atomic int n; void f(void) { if (key) n++; }", "_Atomic"),
        ("void f(__builtin_va_list a, int *p) { if (key) *p = __builtin_va_arg(a, int); }", "cons"),
        (
            "void g(int *); void f(void) { if (key) { int t __attribute__((cleanup(g))); } }",
            "clean",
        ),
        (
            "void g(int *); void f(void) { int t __attribute__((cleanup(g))) = 0; "
            "if (key) return; t = 1; }",
            "cleanup",
        ),
        ("int g(void) { return sizeof __func__; } void f(int *p) { if (key) *p = g(); }", "name"),
        ("int g(void) { return *__func__; } void f(int *p) { if (key) *p = g(); }", "name"),
        ("__attribute__((weak)) void g(void) {} void f(void) { if (key) g(); }", "weak"),
        ("void f(int n, int *p) { if (key) *p = sizeof(char[n++]); }", "size"),
        ("void f(volatile int *v, int *p) { if (key) *p = *v; }", "volatile"),
        ("void f(int w[4], int n) { int m = key ? 1 : n; while (m--) w[m]++; }", "how much of 'w'"),
        ("struct s { int n, a[2]; }; void f(struct s *p) { while (key--) *p->a = 1; }", "size"),
        ('void f(void) { static int n; if (key) __asm__("lock incl %0" : "+m"(n)); }', "assembly"),
    ],
)
def test_what_is_not_known_to_be_safe_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=rf"in\.c:2: .*{message}"):
        hardened(tmp_path, text)
