import random

import pytest

from seqct import UsageError
from seqct.mitigations.pages.testing import HEAD, TESTDATA, harden_and_compare, hardened, verdict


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
        ("long", (5, 300), "T[i % 5][x % 300]", (3, 1, 0)),
        ("long", (4, 256), "T[key[i] & 3][x & 255]", (2, 0, 1)),
        (
            "long",
            (2048,),
            "(T[256 * (i & 7) + (x & 255)] + T[(uint8_t)x | (i & 7) << 8])",
            (4, 2, 0),
        ),
        (
            "long",
            (2048,),
            "(T[255 * (i & 7) + (x & 255)] + T[(i & 3) * 256 + (x & 511)])",
            (4, 0, 2),
        ),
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


def test_a_table_shrinks_to_the_type_that_its_values_need(tmp_path):
    text = table_program("long", (2048,), "T[x & 2047]").replace("-", "")
    (table,) = harden_and_compare(tmp_path, text, table="T")[0].tables
    assert (table.pages, table.multiplexed_reads) == (1, 0)


@pytest.mark.parametrize(
    ("function", "public", "is_direct"),
    [
        (
            "int f(int x) { int r, s = 0; for (r = 0; r < x; r++) s += T[r][x]; return s; }",
            [],
            True,
        ),
        (
            "static int g(int r, int x) { return T[r][x]; } int f(int x) { return g(1, x); }",
            [],
            True,
        ),
        (
            "static int g(int r, int x) { return T[r][x]; } int f(int x) { return g(x, x); }",
            [],
            False,
        ),
        ("int g(int r, int x) { return T[r][x]; } int f(int x) { return g(1, x); }", [], False),
        ("int f(int r, int x) { return T[r][x]; }", ["f:r"], True),
        ("int f(int x) { int r = 0; if (x) r = 1; return T[r][x]; }", [], False),
        ("int f(int x) { int r = 0, *p = &r; *p = x; return T[r][x]; }", [], False),
        ("int f(int x) { int r; for (r = 0; r < x; r++); return T[r][x]; }", [], False),
        ("int f(int x) { for (int r = x; r < 4; r++) x = T[r][x]; return x; }", [], False),
        ("int f(int x) { for (int r = 0; r < 4; r++) r += T[r][x]; return x; }", [], False),
        (
            "const struct S { int r; } z = {0}; int f(int x) { struct S s = z; s.r = x; "
            "return T[s.r][x]; }",
            [],
            False,
        ),
        ("int f(int x) { int r[1] = {0}; r[0] = x; return T[r[0]][x]; }", [], False),
        ("int f(int x) { static const int r[] = {1, 0}; return T[r[x]][x]; }", [], False),
    ],
)
def test_a_row_is_public_only_if_no_input_can_change_it(tmp_path, function, public, is_direct):
    text = f"static const long T[4][512] = {{{{-1}}}};\n{function}"
    (table,) = hardened(tmp_path, text, table="T", secret=(), public=public).tables
    assert table.direct_reads == is_direct


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O2"])
def test_tables_that_are_written_or_passed_on_are_aligned_where_they_lie(tmp_path, compiler):
    (tmp_path / "box.h").write_text((TESTDATA / "box.h").read_text())
    text = (TESTDATA / "pointers.c").read_text()
    names = ["box", "state", "rows"]
    result, before, after = harden_and_compare(tmp_path, text, compiler, table=names, secret="key")
    assert not result.branches
    assert (verdict(before), verdict(after)) == ("not-constant-time", "pass")


@pytest.mark.parametrize(
    "text",
    [
        "int f(const char *p) { return p[key]; } int g(void) { return f(T); }",
        "static int f(const char *p) { return p[key]; } int g(char *q) { return f(T) + f(q); }",
        "char V[5000]; const char *const P[] = {T, [1] = V}; int f(int i) { return P[i][key]; }",
        "int f(void) { static struct { char a[5000]; } T; return T.a[key] + U[0]; }",
        "int f(const char *q) { const char *p = T; if (q) p = q; return p[key]; }",
        "int f(void) { const char *p = key ? T : U; return p[key] + open(); }",
    ],
)
def test_a_pointer_must_be_known_to_stay_in_one_table(tmp_path, text):
    with pytest.raises(UsageError, match="a secret decides this address"):
        hardened(tmp_path, f"const char T[9] = {{1}}, U[9] = {{2}};\n{text}", table=["T", "U"])
