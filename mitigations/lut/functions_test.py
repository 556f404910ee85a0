import subprocess
from pathlib import Path

import pytest

from seqct import UsageError
from seqct.harness.options import Options
from seqct.harness.verbs.leakage import Cache, measure
from seqct.mitigations.lut.ciphers import start
from seqct.mitigations.lut.harden import harden
from seqct.mitigations.tables.compiler import gcc
from seqct.workloads.kernels.build import verdict

HERE = Path(__file__).parent
AES = ("aes_round", ['-DCIPHER="victims/aes256.c"'], "4f63760643e0aa85efa7213201a4e705")
DES = ("des_round", ['-DCIPHER="victims/des.c"', "-DKEYS=1"], "f0aaf0aaef4a6544")


@pytest.mark.parametrize(("cipher", "form"), [(AES, "scan"), (DES, "scan"), (DES, "seclut-6")])
def test_a_round_keeps_its_vector_and_leaks_nothing(tmp_path, cipher, form):
    (name, flags, vector), source = cipher, HERE / "testdata" / "rounds.c"
    flags = [*flags, f"-I{HERE}", f"-I{HERE.parents[1]}"]
    harden(source, function=name, output=tmp_path / "out.c", form=form, cflags=flags)
    victims = []
    for each in (source, tmp_path / "out.c"):
        binary = tmp_path / each.stem
        gcc("-O1", "-static", "-Wall", "-Wextra", "-Werror", *flags, each, "-o", binary)
        assert subprocess.check_output([binary], text=True) == vector
        victims.append(start(binary, seed=1))
    before, after = (measure(each, Cache(), 1, 16) for each in victims)
    assert before.verdict == "not-constant-time"
    assert (after.verdict, [each.upper_bits for each in after.bounds]) == ("pass", [0] * 5)
    expected = "pass" if form == "scan" else "not-constant-time"
    assert verdict(victims[1], Options(design="stall"), 8) == expected


def test_c_keeps_its_meaning_even_where_arguments_overlap(tmp_path):
    source = HERE / "testdata" / "pure.c"
    names = ["arithmetic", "control", "structures", "overlapping", "promised", "guarded"]
    result = harden(source, function=names, table="primes", output=tmp_path / "out.c")
    assert all(each.cases > 100 for each in result.functions)
    outputs = []
    for each in (source, tmp_path / "out.c"):
        gcc("-Wall", "-Wextra", "-Werror", each, "-o", tmp_path / "a")
        outputs.append(subprocess.check_output([tmp_path / "a"]))
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while (x != 1) x = x >> 1 | x << 31; return x;", "how long this loop runs"),
        ("return x + changing;", "'changing': it has no fixed value"),
        ("return x + hidden[0];", "'hidden', which may change"),
        ("static int calls; return x + calls++;", "'calls'"),
        ("return outside(x);", "'outside' is not defined here"),
        ("return x * 0.5;", "'double'"),
        ("return p[x];", "how far into 'p'"),
        ("return p ? x : 0;", "test a pointer"),
        ("return *(volatile int *)p;", "volatile"),
        ("again: if (x >>= 1) goto again; return x;", "jump ahead"),
        ("return x ? f(x - 1, p) : 0;", "nest"),
        ('__asm__(""); return x;', "kind of statement"),
        ("int a[2] = {1}; return a[2];", "outside 'a'"),
        ("int t __attribute__((cleanup(change))) = 1; return t;", "cleanup"),
    ],
)
def test_what_is_not_pure_and_bounded_is_refused_with_its_line(tmp_path, body, message):
    head = (
        "int changing, outside(int); static int hidden[1] = {1}; void change(int *p) { ++*hidden; }"
    )
    (tmp_path / "in.c").write_text(f"{head} int f(unsigned x, int *p) {{\n{body}\n}}")
    with pytest.raises(UsageError, match=rf"in\.c:2: .*{message}"):
        harden(tmp_path / "in.c", function="f", output=tmp_path / "out.c")
    assert not (tmp_path / "out.c").exists()


def test_a_circuit_is_not_compiled_for_options_that_change_its_function(tmp_path):
    text = "#ifdef WIDE\n#define MASK 3\n#else\n#define MASK 1\n#endif\nint f(int x) {\n"
    (tmp_path / "in.c").write_text(text + "#ifdef NEXT\n++x;\n#endif\nreturn x & MASK; }")
    harden(tmp_path / "in.c", function="f", output=tmp_path / "out.c")
    gcc("-fsyntax-only", "-DOTHER", tmp_path / "out.c")
    for option in ("-DWIDE", "-DNEXT"):
        with pytest.raises(UsageError, match="other preprocessor options"):
            gcc("-fsyntax-only", option, tmp_path / "out.c")
