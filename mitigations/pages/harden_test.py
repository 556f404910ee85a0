import random
import shutil
from pathlib import Path

import pytest

from seqct import UsageError
from seqct.harness.options import Options
from seqct.mitigations.pages.evidence import evidence
from seqct.mitigations.pages.harden import harden
from seqct.workloads.kernels import build

TESTDATA = Path(__file__).parent / "testdata"
HEAD = '#include "kernel.h"\nint prepare(void) { return 64; }\n'


def verdict(elf):
    return build.verdict(build.start(elf), Options(contract="page-seq"), 16)


def harden_and_compare(folder, text, compiler=("gcc", "-O2"), **options):
    """The result and both programs, once they have given the same output."""
    (folder / "in.c").write_text(text)
    result = harden(folder / "in.c", output=folder / "out.c", flags=[build.INCLUDE], **options)
    warnings = ("-Wall", "-Wextra", "-Werror", "-Wno-parentheses", "-Wno-unknown-pragmas")
    build.run(*compiler, *warnings, build.INCLUDE, "-c", folder / "out.c", "-o", folder / "out.o")
    before, after = build.link(folder / "in.c"), build.link(folder / "out.o")
    assert build.run(after) == build.run(before)
    return result, before, after


def table_program(element, shape, read):
    rng = random.Random(1)
    count = shape[0] * shape[-1] if len(shape) == 2 else shape[0]
    values = [str(rng.randrange(-100, 100)) for _ in range(count)]
    rows = [",".join(values[at : at + shape[-1]]) for at in range(0, count, shape[-1])]
    listed = rows[0] if len(shape) == 1 else ",".join(f"{{{row}}}" for row in rows)
    return f"""{HEAD}
    static const {element} T{"".join(f"[{n}]" for n in shape)} = {{{listed}}};
    void workload(void) {{
      for (int i = 0; i < 64; ++i) {{
        unsigned x = key[i] * 251 + key[i + 99] * 256;
        output[i] = {read} / 3;
      }}
    }}"""


@pytest.mark.parametrize(
    ("element", "shape", "read", "counts"),
    [
        ("int", (1000,), "T[x % 1000]", (1, 1, 0)),
        ("int", (1024,), "T[x % 1024]", (1, 1, 0)),
        ("signed char", (9000,), "T[x % 9000]", (3, 0, 1)),
        ("long", (5, 300), "T[x % 5][x % 300]", (3, 0, 1)),
        ("long", (5, 300), "(T[1][x % 300] + T[1 + 2][x % 299] + T[x % 5][7])", (3, 2, 1)),
    ],
)
def test_a_table_no_longer_shows_its_index(tmp_path, element, shape, read, counts):
    text = table_program(element, shape, read)
    result, before, after = harden_and_compare(tmp_path, text, table="T")
    (table,) = result.tables
    assert (table.pages, table.direct_reads, table.multiplexed_reads) == counts
    assert verdict(after) == "pass"
    assert table.pages == 1 or verdict(before) == "not-constant-time"


def test_unoptimised_multiplexing_is_safe_too(tmp_path):
    text = table_program("long", (600,), "T[x % 600]").replace("i < 64", "i < 2")
    assert verdict(harden_and_compare(tmp_path, text, table="T", optimise=False)[2]) == "pass"


@pytest.mark.parametrize("compiler", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")], ids=str)
@pytest.mark.parametrize(("name", "method"), [("bignum", "if-conversion"), ("scalar", "grouping")])
def test_square_and_multiply_no_longer_shows_its_exponent(tmp_path, name, method, compiler):
    if not shutil.which(compiler[0]):
        pytest.skip("clang is not installed")
    text = (TESTDATA / f"{name}.c").read_text()
    result, before, after = harden_and_compare(tmp_path, text, compiler, secret="key")
    assert {each.method for each in result.branches} == {method}
    assert (verdict(before), verdict(after)) == ("not-constant-time", "pass")


def test_a_dummy_arm_neither_traps_nor_leaves_its_guard(tmp_path):
    text = f"""{HEAD}
    uint8_t *volatile nowhere;
    void workload(void) {{
      uint8_t *p = nowhere;
      for (int i = 0; i < 8; ++i) {{
        if (key[i]) output[i] = 200 / key[i];
        if (p && key[i] && key[i + 1]) *p = 1;
        output[8 + i] = key[i] ? 200 % key[i] : -1;
      }}
    }}"""
    harden_and_compare(tmp_path, text, secret="key")


def random_statement(rng, depth, calls):
    def value():
        return rng.choice(["a", "b", "s.x", "output[3]", "key[7]", "T[a & 3]", "*p", "77u"])

    def test():
        one, two = (f"({value()} ^ key[{rng.randrange(64)}]) & {rng.choice('124')}" for _ in "12")
        return rng.choice([one, f"{one} && {two}", f"!({one}) || {two}", f"{one} && ++b + key[1]"])

    def inner():
        return random_statement(rng, depth - 1, calls)

    place = rng.choice(["a", "(b)", "s.x", "*p", f"output[{rng.randrange(64)}]"])
    forms = [
        lambda: f"{place} {rng.choice(['=', '+=', '^=', '*='])} {value()} + 1;",
        lambda: f"{place} /= {value()} | 1;",
        lambda: rng.choice([f"({place})++;", f"--{place};", "output[9] = a--;"]),
        lambda: f"output[8] += {test()} ? a++ : {value()};",
        lambda: "a += helper(p, b);" if calls else "b = a = b + 3;",
        lambda: f"if ({test()}) {{ {inner()} {inner()} }}",
        lambda: f"if ({test()}) {{{inner()}}} else {inner()}",
        lambda: f"for (int i = 0;; i++) {{ if (i == 2) break; {inner()} }}",
    ]
    return rng.choice(forms[5:] if depth else forms[:5])()


@pytest.mark.parametrize("seed", range(6))
def test_random_branches_keep_their_results_and_pass(tmp_path, seed):
    rng = random.Random(seed)
    text = f"""{HEAD}
    static const uint8_t T[4] = {{9, 8, 7, 6}};
    struct {{ uint16_t x; }} s __attribute__((aligned(4096)));
    __attribute__((noinline, aligned(4096))) unsigned helper(unsigned *p, unsigned a) {{
      unsigned b = T[0]; {random_statement(rng, 2, False)} return a + b + *p;
    }}
    void workload(void) {{
      unsigned a = 1, b = 2, c = 3, *p = &c;
      {" ".join(random_statement(rng, 3, True) for _ in range(4))}
      output[0] ^= a + 3 * b + 5 * *p + 7 * s.x;
    }}"""
    # `check` may doubt a secret division, whose time varies, under any contract.
    text = text if seed % 2 else text.replace("/=", "-=")
    elf = harden_and_compare(tmp_path, text, table="T", secret="key")[2]
    assert verdict(elf) in ("pass", "inconclusive" if "/=" in text else "pass")


PRELIMINARIES = (
    "int key, table[9], *pointer, open(void); void *memcpy(void *, const void *, unsigned long);"
)


def hardened(folder, text, **options):
    (folder / "in.c").write_text(f"{PRELIMINARIES}\n{text}")
    return harden(folder / "in.c", output=folder / "out.c", **{"secret": "key"} | options)


@pytest.mark.parametrize(
    "flow",
    [
        "int x = key;",
        "int x = 0; if (key) x = 1;",
        "int x = 0; key && (x = 1);",
        "int x, *p = &x; *p = key;",
        "int x, *p = &x, **q = &p; **q = key;",
        "int x; pointer = &x; set();",
        "int x = 0; pointer = &x; if (key) clear();",
        "int x = get();",
        "int (*call)(void) = get; int x = call();",
        "int x; memcpy(&x, &key, sizeof x);",
        "struct { int *p; } s = {&key}; int x = *s.p;",
        "int *all[] = {0, &key}; int x = all[1][0];",
        "int x = *(int *)(unsigned long)&key;",
        "int x = *(1 ? &key : table);",
        "int x = ({ int y = key; y; });",
        "int x = ((int[]){key})[0];",
        'int x; __asm__("" : "=r"(x) : "0"(key));',
        "int x = first(1, key);",
        "int x = sum(&key);",
    ],
)
def test_secrets_are_followed(tmp_path, flow):
    text = f"""int get(void) {{ return key; }} void set(void) {{ *pointer = key; }}
    void clear(void) {{ *pointer = 0; }} int sum(int a[1]) {{ return a[0]; }}
    int first(int n, ...) {{ __builtin_va_list v; __builtin_va_start(v, n);
      return __builtin_va_arg(v, int); }}
    int f(void) {{ {flow}
      return table[x]; }}"""
    with pytest.raises(UsageError, match=r"in\.c:7: a secret decides this address"):
        hardened(tmp_path, text)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while (key) key >>= 1;", "how long this loop runs"),
        ("for (; key;) --key;", "how long this loop runs"),
        ("do --key; while (key);", "how long this loop runs"),
        ("switch (key) { case 1: open(); }", "write it with if and else"),
        ("table[0] = key ?: 2;", "write it with if and else"),
        ("if (key) f();", "recursion"),
        ("char scratch[key];", "size of this array"),
        ("if (key) return;", "leaves or enters"),
        ("for (;;) if (key) break;", "leaves or enters"),
        ("if (key) open();", "'open' runs under a secret branch"),
        ("int (*g)(void) = open; if (key) g();", "pointer is called"),
        ('if (key) __asm__("nop");', "assembly"),
        ("volatile int v; if (key) v = 1;", "volatile"),
        ("if (key && pointer) *pointer = 1;", "nest the ifs"),
        ("memcpy(table, pointer, key);", "which memory 'memcpy' touches"),
        ("*(key ? pointer : table) = 1;", "this address"),
        ("struct { int b : 3; } s; if (key) s.b = 1;", "bit-field"),
    ],
)
def test_what_cannot_be_hidden_is_refused_with_its_line(tmp_path, body, message):
    with pytest.raises(UsageError, match=rf"in\.c:3:.*{message}"):
        hardened(tmp_path, f"void f(void) {{\n{body}\n}}")
    assert not (tmp_path / "out.c").exists()


def test_public_code_is_left_as_written(tmp_path):
    text = "struct N { int size, limb[4]; };\nint f(struct N *n) { int t = 0;\n"
    text += "for (int i = 0; i < n->size; ++i) if (n && i) t += n->limb[i]; return t; }"
    with pytest.raises(UsageError, match="this loop"):
        hardened(tmp_path, text, secret="f:n")
    assert not hardened(tmp_path, text, secret="f:n", public="size").branches
    assert (tmp_path / "out.c").read_text().endswith(text)


def test_what_is_not_examined_is_named(tmp_path):
    result = hardened(tmp_path, "int send(int); int f(void) { return send(key); }")
    assert "not examined: send" in result.lines()[-1]
    with pytest.raises(UsageError, match=r"in\.c:3: .* preprocessor skips"):
        hardened(tmp_path, "#ifdef X\nint f(void) { return table[key]; }\n#endif")


def test_bom_crlf_and_foreign_names_work(tmp_path):
    text = (
        "\ufeffstatic const char tablé[2] = {1, 2};\r\nvoid mèt(int *à) {\r\n*à = tablé[*à & 1];}"
    )
    text += "\r\nvoid f(int clé, int *à) { if (clé)\r\n mèt(à); }\r\n"
    source, output = tmp_path / "entrée.c", tmp_path / "sortie é.c"
    source.write_bytes(text.encode())
    result = harden(source, output=output, table="tablé", secret="clé")
    assert [each.line for each in result.branches] == [4]
    assert b"\n" not in output.read_bytes().replace(b"\r\n", b"")


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(UsageError, match="no variable named 'kye'"):
        hardened(tmp_path, "", secret="kye")
    with pytest.raises(UsageError, match="nothing to harden"):
        hardened(tmp_path, "", secret=())
    with pytest.raises(UsageError, match="is the input"):
        harden(tmp_path / "in.c", output=tmp_path / "in.c", secret="key")


def test_the_evidence_holds():
    for each in evidence(Options()):
        assert each.holds and each.before == "not-constant-time, 100%"
