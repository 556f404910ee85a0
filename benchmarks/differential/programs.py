"""Small Csmith programs that take a secret, branch on it, and read a table at it."""

import functools
import random
import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass

from seqct.mitigations.tables.compiler import gcc

_SMALL = "--concise --no-argc --max-block-depth 2 --max-block-size 2 --max-expr-complexity 2 "
_SMALL += "--max-array-dim 2 --max-array-len-per-dim 4 --max-struct-fields 4 --no-packed-struct"
# Each program leaves some of these out, so that no one refusal hides everything else.
_FEATURES = {"pointers": 0.3, "structs": 0.4, "unions": 0.3, "volatiles": 0.15, "jumps": 0.3}
_FEATURES |= {"bitfields": 0.3, "arrays": 0.7, "divs": 0.7}
_IMPURE = "--no-global-variables --no-pointers --no-bitfields --no-muls --no-divs --no-jumps"
_LONGEST = 1800
_TYPES = "".join(
    f"typedef __{name.upper()}_TYPE__ {name}_t;\n"
    for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
)
_OWN_NAME = re.compile(r"\b(?:g_\d+|func_\d+|[SU]\d+|table|run)\b")


@dataclass(frozen=True)
class Program:
    """Its names end in its seed, so that many programs fit one file."""

    seed: int
    text: str

    @property
    def entry(self) -> str:
        return f"run_{self.seed}"

    @property
    def table(self) -> str:
        return f"table_{self.seed}"


def generate(seed: int, *, pure: bool = False) -> Program | None:
    """None if Csmith's program is long, or has no branch."""
    rng = random.Random(seed)
    options = [f"--{'no-' * (rng.random() > odds)}{name}" for name, odds in _FEATURES.items()]
    options += [*_SMALL.split(), "--max-funcs", rng.choice("1223"), *_IMPURE.split() * pure]
    with tempfile.TemporaryDirectory() as folder:  # It leaves a file behind.
        text = subprocess.check_output(["csmith", "-s", str(seed), *options], cwd=folder, text=True)
    text, _, main = re.sub(r"(?s)/\*.*?\*/|(#include|//)[^\n]*", "", text).partition("int main")
    text = re.sub(r"\n\s*\n", "\n", text).replace("static long __undefined;", "")
    if "if (" not in text or len(text) > _LONGEST:
        return None
    table, read = _table(rng)
    text = re.sub(r"(func_\d+)\(void\)", r"\1@unsigned key)", text)
    text = re.sub(r"(?m)^(static .*? func_\d+)\(", r"\1@unsigned key, ", text)
    text = re.sub(r"(func_\d+)\(\)", r"\1@key)", text)
    text = re.sub(r"(func_\d+)\(", r"\1(key, ", text).replace("@", "(")
    lines = [_with_secrets(each, read, rng) for each in text.splitlines()]
    entry = _entry(
        main, read, re.search(r"static (?:const )?(?:volatile )?u?int\w+ +func_1\(", text)
    )
    text = "\n".join([table, *lines, entry])
    return Program(seed, _OWN_NAME.sub(rf"\g<0>_{seed}", text))


def file_of(programs: Iterable[Program]) -> str:
    """With no header, so that Csmith's safe arithmetic is hardened too."""
    text = "".join(each.text for each in programs)
    used = sorted(set(re.findall(r"safe_\w+", text)))
    return _TYPES + "".join(_safe_arithmetic()[each] for each in used) + text


@functools.cache
def _safe_arithmetic() -> dict[str, str]:
    header = b"#include <stdint.h>\n#include <limits.h>\n#define STATIC static\n"
    header += b"#include <csmith/random_inc.h>\n"
    text = gcc("-E", "-P", "-x", "c", "-", text=header).decode()
    functions = re.finditer(r"(?s)static \w+\s+\((safe_\w+)\).*?\n}", text)
    return {each[1]: " ".join(each[0].split()) + "\n" for each in functions}


def _table(rng: random.Random) -> tuple[str, str]:
    """Its definition, and a read at the index {0}."""
    bits, length = rng.choice([8, 16, 32, 64]), rng.choice([2, 5, 16, 16, 33, 64, 64, 256])
    basis = [rng.getrandbits(bits) for _ in range(rng.choice([2, 6, 12]))]
    values = [0] * length
    for vector in basis:
        values = [each ^ vector * rng.getrandbits(1) for each in values]
    shape, read = f"[{length}]", f"table[({{0}}) % {length}]"
    if length % 2 == 0 and rng.random() < 0.3:
        row = rng.choice(["1", "key >> 31"])
        shape, read = f"[2][{length // 2}]", f"table[{row}][({{0}}) % {length // 2}]"
    element = f"{rng.choice(['', 'u'])}int{bits}_t"
    return f"static const {element} table{shape} = {{{', '.join(map(hex, values))}}};", read


def _with_secrets(line: str, read: str, rng: random.Random) -> str:
    """Csmith avoids undefined behaviour whichever way a branch goes, and whatever a literal is."""

    def literal(found: re.Match[str]) -> str:
        secret = read.format(f"key >> {rng.randrange(24)}")
        return f"({found[0]} ^ {secret})" if rng.random() < 0.25 else found[0]

    if not re.match(r"\s+(if |return |\(|[glp]_\d+)", line):
        return line
    line = re.sub(r"\b(0x[\dA-F]+|\d+)U?LL?\b", literal, line)
    if found := re.fullmatch(r"(\s+if )(\(.*\))", line):
        return f"{found[1]}(!{found[2]} == (key >> {rng.randrange(32)} & 1))"
    return line


def _entry(main: str, read: str, returns_integer: object) -> str:
    """Hashes what Csmith's `main` would: every global."""
    counters = re.search(r"int i\b.*;", main)
    hashing = main.partition("func_1();")[2].partition("platform_main_end")[0]
    hashing = re.sub(r'transparent_crc\((.*), ".*', r"sum = sum * 1000003 + (\1);", hashing)
    hashing = " ".join(re.sub(r"if \(print_hash_value\).*", "", hashing).split())
    return (
        f"unsigned long run(unsigned key) {{ {counters[0] if counters else ''} "
        f"unsigned long sum = {read.format('key')}; "
        f"{'sum ^= ' * bool(returns_integer)}func_1(key); {hashing} return sum; }}\n"
    )
