import subprocess

import pytest

from seqct import UsageError
from seqct.mitigations.tables.compiler import Compiler, gcc, with_prelude
from seqct.mitigations.tables.files import read_source, write_output
from seqct.mitigations.tables.source import Source

TABLE = "static const unsigned char T[4] = {3, 1, 0, 2};\n"
READ, MASKED = "#define AT T[i]\n", "#define AT T[MASK(i)]"
ATOMIC = "#include <stdatomic.h>\natomic_int n; struct s { int x; } s = {2}, *_Atomic p;"


def saved(folder, text, name="in.c"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def source(path, name, flags=()):
    compiler = Compiler(path, tuple(flags))
    return Source(compiler, read_source(compiler), [name])


def run_with_marked_reads(path, name="T"):
    """The program's output when each rewritten read gives 100 plus its index."""
    code = "static int marked(unsigned long i) { return 100 + (int)i; }\n"
    output = path.with_name("out.c")
    write_output(
        output, with_prelude(code, path, source(path, name).rewrite({name: "marked"})), path
    )
    gcc("-Wall", "-Werror", output, "-o", path.with_name("out"))
    return subprocess.check_output([path.with_name("out")], text=True)


@pytest.mark.parametrize(
    ("definitions", "expression", "expected"),
    [
        ("", "T[one]", 101),
        ("", "(T) /* [ */ [ (void)0, one ]", 101),
        ("", "(T[T[one] - 99])", 102),
        ("", "T[one] ?: 7", 101),
        ("", "sizeof T / sizeof T[0] + sizeof(T[1]) + T[0]", 105),
        ("#define AT(x) T[x]", "AT(1) + AT(\n2)", 203),
        ("#define AT(t, x) (t)[(x) & 3]", "AT(T, AT(T, one))", 101),
        ("#define ALIAS T\n#define N 2", "ALIAS[N]", 102),
        ("#define AT(x) T[x]\n#define OTHER AT", "OTHER(3)", 103),
        ("#define PASTE(a, b) a##b[one]", "PASTE(T, )", 101),
        ("#define AT(x) T[x]", "AT(\n0) + __LINE__", 106),
        ("static int first = T[0];", "first + T[0]", 103),
        ("struct { int T[1]; } s = {{5}}; int f(int *T) { return *T; }", "f(s.T) + T[0]", 105),
        ("#if 0\nint f(void) { return *T; }\n#endif", "T[0]", 100),
        ("#include <immintrin.h>", "T[0]", 100),
        ("#include <x86intrin.h>\n#include <math.h>", "_mm_lfence(), __rdtsc(), T[0]", 100),
        (ATOMIC, "atomic_fetch_add(&n, T[one]), atomic_load(&n) + T[n - 101]", 201),
        (ATOMIC, "atomic_store(&p, &s), T[atomic_load(&p)->x]", 102),
        ("#include <assert.h>", "assert(T[one] == 101), T[0]", 100),
    ],
)
def test_every_read_becomes_a_call(tmp_path, definitions, expression, expected):
    main = f'int main(void) {{ printf("%d", (int)({expression})); }}\n'
    text = f"#include <stdio.h>\n{TABLE}int one = 1;\n{definitions}\n{main}"
    assert run_with_marked_reads(saved(tmp_path, text)) == str(expected)


def test_bom_crlf_and_foreign_names_and_comments_work(tmp_path):
    saved(tmp_path, "static const short tablé[2][3] = {{1}, {[2] = -1}};", "tablé.h")
    text = '#include <stdio.h>\r\n#include "tablé.h"\r\nint main(void){printf("%d",tablé[1][2]);}'
    path = saved(tmp_path, b"\xef\xbb\xbf/* \xe9 */" + text.encode(), 'clé "x".c')
    (table,) = source(path, "tablé").tables
    assert (table.element, table.shape, table.values) == ("short", (2, 3), (1, 0, 0, 0, 0, 65535))
    assert run_with_marked_reads(path, "tablé") == "105"


def test_rows_that_are_written_out_are_known(tmp_path):
    text = "const int T[2][2] = {1}; int f(int i) { return T[(3 - 2)][i] + T[i][0] + T[1 - i][0]; }"
    assert source(saved(tmp_path, text), "T").tables[0].rows == (1, None, None)


def test_a_constant_table_on_the_stack_becomes_static(tmp_path):
    text = """enum { A = 5 }; int n = 1;
    int main(void) { const short T[] = {A, 7}; __builtin_printf("%d", T[n]); }"""
    path = saved(tmp_path, text)
    assert source(path, "T").tables[0].values == (5, 7)
    assert run_with_marked_reads(path) == "101"


def test_values_are_those_that_the_compiler_computes(tmp_path):
    text = 'int f(int i) { static const char T[] = "a" "\\x02"; return T[i + SHIFT]; }'
    assert source(saved(tmp_path, text), "T", ["-DSHIFT=0"]).tables[0].values == (97, 2, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "int f(int i) { return *(T + i); }", ":2: 'T' is used as a pointer"),
        (TABLE + "int f(int i) { return i[T]; }", ":2: 'T' is used as a pointer"),
        (TABLE + "const void *p = T;", ":2: 'T' is used as a pointer"),
        (TABLE + "const void *p = &T[1];", ":2: .* address taken"),
        (TABLE + "#define P(i) &(T[i])\nconst void *f(int i) { return P(i); }", ":3: .* address"),
        (TABLE + 'void f(int i) { __asm__("" :: "m"(T[i])); }', ":2: .* address"),
        ("static int T[2] = {1};\nvoid f(int i) { T[i]++; }", ":2: .* written"),
        ("static int T[2] = {1};\nvoid f(int i) { T[i] = 1; }", ":2: .* written"),
        ("static int T[2][2] = {1};\nint *f(int i) { return T[i]; }", ":2: .* pointer"),
        ("static int T[2][2] = {1};\nint f(int i) { return (T[i])[i]; }", ":2: .* side by side"),
        (TABLE + "#define AT [1]\nint f(void) { return T AT; }", ":3: a macro hides"),
        (TABLE + "int n;\n#define n n + T[0]\nint f(void) { return n; }", ":4: .* written out"),
        (TABLE + '#include "use.h"', "use.h:1: .* header"),
        (TABLE + '#include "gcc.h"\nint f(int i) { return T[i]; }', ":1: 'hidden' uses 'T'"),
        (TABLE, ":1: 'T' is never read"),
        ("int T[2] = {1};", ":1: other files could write"),
        ("static int T[2];", ":1: 'T' has no initialiser"),
        ("const float T[2] = {1};", ":1: .* integers"),
        ("const volatile int T[2] = {1};", ":1: .* integers"),
        ("int f(int i) { int T[2] = {i}; return T[i]; }", ":1: .* stack"),
        (TABLE + "void f(void) { static int T[1] = {1}; }", ":2: a second table"),
        ("int T;", ":1: 'T' is not an array"),
        ("static const char T[1 << 30] = {1};", ":1: .* over 2,097,152 bytes"),
        (TABLE + "long U[1] = {(long)T}; int f(int i) { return T[i]; }", ":1: 'U' uses 'T'"),
        pytest.param(
            TABLE + "int f(int i) { return i" + "^i" * 200000 + "; }", "deeply", id="chain"
        ),
        ("int U;", "no table named 'T'"),
        ("\nint f( {", "in.c:2: expected"),
    ],
)
def test_anything_else_is_refused_with_its_line(tmp_path, text, message):
    saved(tmp_path, "int g(int i) { return T[i]; }", "use.h")
    saved(tmp_path, "#ifndef __clang__\nint hidden(int i) { return T[i]; }\n#endif", "gcc.h")
    with pytest.raises(UsageError, match=message):
        source(saved(tmp_path, text), "T")


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("", "#ifdef X\nint g(int i) { return T[i & 1]; }\n#endif\n#define AT T[i]"),
        ("", "#define AT T[i]\n#if !X\n#else\nvoid *g(int i) { return /* \n */ &AT; }\n#endif"),
        ("", "#ifndef X\n#define AT T[i]\n#else\n#define AT \\\n T[0]\n#endif"),
        ("#if !defined X\n#define AT T[i]\n#else\n#define AT T[0]\n#endif", ""),
        ("#if X > 1\n#define ALSO\n#endif\n#ifdef ALSO\nint g(void) { return *T; }\n#endif", READ),
        ("#ifdef X\n#define MASK(i) (i & 1)\n#else\n#define MASK(i) i\n#endif", MASKED),
        ("#ifndef X\n#define X 3\n#endif\n#define MASK(i) (i & X)", MASKED),
        (
            "#define JOIN(a, b) a##b",
            READ + "#ifdef X\nint g(int i) { return JOIN(T,)[i]; }\n#endif",
        ),
        ("", READ + '#ifdef X\n#include "use.h"\n#endif'),
    ],
)
def test_only_another_configuration_that_reads_the_table_fails_to_compile(tmp_path, header, text):
    saved(tmp_path, header, "in.h")
    saved(tmp_path, "int g(int i) { return T[i]; }", "use.h")
    rest = "#ifdef Y\nint other;\n#endif\nint f(int i) { return AT; }\n"
    text = f'{TABLE}#include "in.h"\n{text}\n{rest}'
    path = saved(tmp_path, text + f'_Static_assert(__LINE__ == {len(text.splitlines()) + 1}, "");')
    hardened = with_prelude("int read(long);\n", path, source(path, "T").rewrite({"T": "read"}))
    output = saved(tmp_path, hardened, "out.c")
    gcc("-fsyntax-only", "-DY", output)
    gcc("-fsyntax-only", "-DX=2", path)
    with pytest.raises(UsageError, match="other preprocessor options"):
        gcc("-fsyntax-only", "-DX=2", output)


def test_the_input_is_never_overwritten(tmp_path):
    path = saved(tmp_path, TABLE)
    (tmp_path / "link.c").symlink_to(path)
    with pytest.raises(UsageError, match="is the input"):
        write_output(tmp_path / "link.c", b"", path)
    with pytest.raises(UsageError, match="cannot write"):
        write_output(tmp_path, b"", path)
    assert path.read_text() == TABLE
