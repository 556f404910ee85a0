import random
import shutil
import subprocess
from pathlib import Path

import pytest

from seqct import UsageError
from seqct.harness.options import Options
from seqct.harness.verbs.leakage import Cache, measure
from seqct.mitigations.lut.ciphers import CIPHERS, ORIGINAL, start
from seqct.mitigations.lut.equivalence import Claim, require_equivalent
from seqct.mitigations.lut.factor import factor
from seqct.mitigations.lut.forms import FORMS, circuit_of
from seqct.mitigations.lut.harden import harden
from seqct.mitigations.lut.merge import merge
from seqct.workloads.kernels.build import verdict

needs_clang = pytest.mark.skipif(not shutil.which("clang"), reason="clang is not on PATH")
ROOT = Path(__file__).parents[2]
STRICT = ("-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wpedantic", "-Werror", "-std=c99")

# The sources of these are named at the top of each file in victims/.
PUBLISHED = {
    "AES-256": "8ea2b7ca516745bfeafc49904b496089",
    "DES": "3fa40e8a984d4815",
    "3DES": "a826fd8ce53b855f",
    "Camellia": "9acc237dff16d76c20ef7c919e3a7509",
}


def varied_tables(seed):
    """Name, C type and values: dense, of low rank, constant, and of awkward lengths."""
    rng = random.Random(seed)
    types = [("unsigned char", 8), ("short", 16), ("unsigned", 32), ("long long", 64)]
    for n, length in enumerate([1, 3, 65, 100, 256, 300, 17, 70, 130, 40, 64, 256]):
        element, bits = types[n % 4]
        basis = [rng.getrandbits(bits) for _ in range(rng.choice([0, 1, 3, 9, bits, bits]))]
        values = [rng.getrandbits(bits)] * length
        for vector in basis:
            values = [value ^ vector * rng.getrandbits(1) for value in values]
        yield f"t{n}", element, values
    yield "identity", "unsigned char", list(range(256))


def program(tables):
    """`workload` reads each table at a secret index, and `main` prints every entry."""
    text = "#include <stdio.h>\nunsigned key[16], message; volatile long long sink;\n"
    secret_reads, prints = "sink = message;\n", ""
    for n, (name, element, values) in enumerate(tables):
        entries = ", ".join(f"({element}){value}ull" for value in values)
        text += f"static const {element} {name}[] = {{{entries}}};\n"
        secret_reads += f"sink = {name}[key[{n}] & {(1 << len(values).bit_length() - 1) - 1}];\n"
        prints += f'for (i = 0; i < {len(values)}; ++i) printf("%lld ", (long long){name}[i]);\n'
    text += f"__attribute__((noinline)) void workload(void) {{\n{secret_reads}}}\n"
    return text + f"int main(void) {{ int i; workload();\n{prints}return 0; }}\n"


def compiled(source, compiler="gcc", level="-O2"):
    binary = source.with_suffix(".elf")
    subprocess.run([compiler, *level.split(), "-static", *STRICT, source, "-o", binary], check=True)
    return binary


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """From a form to the original file and the hardened one."""
    folder, tables = tmp_path_factory.mktemp("varied"), list(varied_tables(seed=1))
    source = folder / "original.c"
    source.write_text(program(tables))

    def hardened(form):
        output = folder / f"{form}.c"
        if not output.exists():
            harden(source, table=[each[0] for each in tables], output=output, form=form)
        return source, output

    return hardened


@pytest.mark.parametrize("form", FORMS)
def test_the_output_is_a_drop_in_replacement(varied, form):
    before, after = (
        subprocess.check_output([compiled(each, level="-O1")]) for each in varied(form)
    )
    assert before == after


@pytest.mark.parametrize(
    ("form", "compiler", "level"),
    [
        *(("lines", "gcc", level) for level in ("-O0", "-Os", "-O2", "-O3")),
        pytest.param("lines", "clang", "-O2", marks=needs_clang),
        ("seclut-6", "gcc", "-O0"),
    ],
)
def test_no_compiler_setting_brings_the_leak_back(varied, form, compiler, level):
    victim = start(compiled(varied(form)[1], compiler, level), seed=1)
    assert measure(victim, Cache(), 1, 8).verdict == "pass"


@pytest.mark.parametrize("form", [ORIGINAL, *FORMS])
@pytest.mark.parametrize("cipher", CIPHERS, ids=lambda cipher: cipher.name)
def test_ciphers_keep_their_test_vectors_and_leak_as_promised(tmp_path, cipher, form):
    binary = cipher.build(form, tmp_path)
    assert subprocess.check_output([binary], text=True) == PUBLISHED[cipher.name]
    result = measure(start(binary, seed=1), Cache(), 1, 32)
    if form == ORIGINAL:
        assert result.verdict == "not-constant-time"
        assert result.bound("acc").upper_bits == pytest.approx(cipher.paper_bits[form][0], rel=0.2)
    elif form == "seclut-8":
        assert result.bound("accd").upper_bits <= 3.17
    else:
        assert [each.upper_bits for each in result.bounds] == [0] * 5


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3"])
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=needs_clang)])
def test_aes_in_the_default_form_is_constant_time(aes, compiler, level):
    binary = aes.with_suffix(".elf")
    subprocess.run([compiler, level, "-w", "-static", f"-I{ROOT}", aes, "-o", binary], check=True)
    assert subprocess.check_output([binary], text=True) == PUBLISHED["AES-256"]
    assert verdict(start(binary, seed=1), Options(design="stall"), 4) == "pass"


@pytest.mark.parametrize("flags", ["-O2", "-O1 -masm=intel", "-O3 -DSEQCT_LUT_PORTABLE"])
def test_every_scan_is_right_and_constant_time(varied, flags):
    before, after = (compiled(each, level=flags) for each in varied("scan"))
    assert subprocess.check_output([before]) == subprocess.check_output([after])
    assert verdict(start(after, seed=1), Options(design="stall"), 4) == "pass"


@pytest.fixture(scope="module")
def aes(tmp_path_factory):
    output, source = tmp_path_factory.mktemp("aes") / "aes.c", Path(__file__).with_name("victims")
    harden(source / CIPHERS[0].file, table=CIPHERS[0].tables, output=output, cflags=[f"-I{ROOT}"])
    return output


def test_factors_rebuild_the_table():
    for seed in range(10):
        for _, _, values in varied_tables(seed):
            factors = factor(values)
            rebuilt = [0] * len(values)
            for n, table in enumerate(factors.expansions(3)):
                rebuilt = [
                    r ^ table[c >> 3 * n & 7] for r, c in zip(rebuilt, factors.codes, strict=True)
                ]
            assert rebuilt == values


def test_the_outputs_of_one_small_table_merge_into_one_load():
    values = random.Random(1).sample(range(256), 64)
    circuit = circuit_of(values, 6)
    assert (len(circuit.luts), len(merge(circuit, 6))) == (8, 1)


def test_a_wrong_lookup_is_caught():
    code = "static int f(unsigned long i) { return i == 2 ? 9 : i; }"
    with pytest.raises(RuntimeError, match=r"f\(2\) is 0x9, not 0x2"):
        require_equivalent(code, [Claim("f", 0, [0, 1, 2, 3], 4)])


@pytest.fixture
def small(tmp_path):
    source = tmp_path / "in.c"
    source.write_text(
        "\nconst char T[2][SIZE] = {{1}, {2}};\nint f(int i) { return T[1][i] + T[i][i]; }"
    )

    def call(size=4, **options):
        options = {"table": "T", "output": tmp_path / "out.c"} | options
        return harden(source, cflags=[f"-DSIZE={size}"], **options)

    return call


def test_the_summary_names_each_lookup_and_what_is_left_open(small):
    result = small()
    assert [(each.table, each.entries) for each in result.lookups] == [("T[1]", 4), ("T", 8)]
    assert "other files are not protected" in "\n".join(result.lines())
    assert "fails ct-seq" not in "\n".join(result.lines())
    assert "fails ct-seq" in "\n".join(small(form="lines").lines())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "best"}, "unknown form 'best'"),
        ({"table": []}, "--table"),
        ({"form": "seclut-6", "size": 5000}, r"in.c:2: 'T\[1\]' has 5,000 entries"),
    ],
)
def test_bad_requests_write_nothing(small, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        small(**options)
    assert not (tmp_path / "out.c").exists()
