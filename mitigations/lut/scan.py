"""A lookup that reads the whole table, and keeps the right word with conditional moves."""

from collections.abc import Sequence

from seqct.mitigations.lut.body import WORD, Body
from seqct.mitigations.tables.source import bytes_for

_WORD_BYTES = 8
_BLOCK_WORDS = 32  # One piece of assembly reads this many. A loop does the rest.
_REGISTERS = 4
_PORTABLE = f"""\
static __inline__ __attribute__((__unused__)) {WORD} seqct_lut_scan(
    const {WORD} *_words, {WORD} _count, {WORD} _at) {{
  {WORD} _kept = 0, _n;
  for (_n = 0; _n < _count; ++_n) {{
    {WORD} _mask = _n;
    __asm__("" : "+r"(_mask));
    _mask = ((_mask ^ _at) - 1) >> 63;
    __asm__("" : "+r"(_mask));
    _kept |= -_mask & _words[_n];
  }}
  return _kept;
}}
"""
PORTABLE_MACRO = "SEQCT_LUT_PORTABLE"


def scan(body: Body, values: Sequence[int], index: str) -> str:
    size = bytes_for(values)
    bits, per_word, count = 8 * size, _WORD_BYTES // size, words(values)
    block = min(1 << (count - 1).bit_length(), _BLOCK_WORDS)
    packed = [
        sum(value << n * bits for n, value in enumerate(values[at : at + per_word]))
        for at in range(0, len(values), per_word)
    ]
    if count == 1:
        chosen = body.opaque(f"{packed[0]:#x}ul")
    else:
        table = body.table({0: packed + [0] * (-count % block)}, size=_WORD_BYTES)
        body.loads += count + -count % block
        body.helpers |= {"portable": _portable(), f"scan{block}": _macro(block)}
        at = body.let(f"({index}) / {per_word} & {block - 1}")
        chosen = _blocks(body, table.name, -(-count // block), f"({index}) / {per_word}", at, block)
    return body.opaque(f"{chosen} >> ({index}) % {per_word} * {bits} & {(1 << bits) - 1:#x}")


def words(values: Sequence[int]) -> int:
    return -(-len(values) * bytes_for(values) // _WORD_BYTES)


def _blocks(body: Body, table: str, count: int, word: str, at: str, block: int) -> str:
    found = body.declare()
    if count == 1:
        body.do(f"SEQCT_LUT_SCAN{block}({found}, {table}, {at});")
        return found
    chosen, counter = body.let("0"), body.let("0")
    body.do(f"for (; {counter} < {count}; ++{counter}) {{")
    # Or the compiler may count with a pointer that holds the secret.
    number = body.opaque(counter)
    matches = body.opaque(f"(({number} ^ {word} / {block}) - 1) >> 63")
    body.do(f"SEQCT_LUT_SCAN{block}({found}, {table} + {number} * {block}, {at});")
    body.do(f"{chosen} |= -{matches} & {found};")
    body.do("}")
    return chosen


def _portable() -> str:
    return f"#ifndef SEQCT_LUT_SCANS\n#define SEQCT_LUT_SCANS\n{_PORTABLE}#endif\n"


def _macro(count: int) -> str:
    """Each row of words replaces the last, up to the right one. Then that row is halved."""
    width = min(count, _REGISTERS)
    steps = [_load("mov", n, n) for n in range(width)]
    for first in range(width, count, width):
        steps.append(_both("cmp", (f"${first}", str(first)), ("%[_a]",) * 2))
        steps += [_load("cmovae", first + n, n) for n in range(width)]
    for half in (n for n in (2, 1) if n < width):
        steps.append(_both("test", (f"${half}", str(half)), ("%[_a]",) * 2))
        steps += [_both("cmovnz", (f"%{half + n}",) * 2, (f"%{n}",) * 2) for n in range(half)]
    spare = [f"_s{n}" for n in range(1, width)]
    outputs = ", ".join(f'"=&r"({each})' for each in ("_kept", *spare))
    head = f"#define SEQCT_LUT_SCAN{count}(_kept, _words, _at)"
    lines = [
        f"{head} do {{ {WORD} {', '.join(spare)}; __asm__(",
        *(f'  "{each}\\n\\t"' for each in steps),
        f'  : {outputs} : [_w] "r"(_words), [_a] "r"(_at) : "cc"); }} while (0)',
    ]
    assembly = " \\\n".join(lines)
    return (
        f"#if defined __x86_64__ && !defined {PORTABLE_MACRO}\n{assembly}\n"
        f"#else\n{head} (_kept = seqct_lut_scan(_words, {count}, _at))\n#endif\n"
    )


def _load(mnemonic: str, word: int, register: int) -> str:
    offset = _WORD_BYTES * word
    return _both(mnemonic, (f"{offset}(%[_w])", f"[%[_w]+{offset}]"), (f"%{register}",) * 2)


def _both(mnemonic: str, source: tuple[str, ...], target: tuple[str, ...]) -> str:
    """In AT&T syntax, and for -masm=intel."""
    return f"{mnemonic} {{{source[0]}, {target[0]}|{target[1]}, {source[1]}}}"
