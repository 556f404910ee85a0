"""A lookup that reads the whole table, and keeps the right word with conditional moves."""

from collections.abc import Sequence
from pathlib import Path

from seqct.mitigations.lut.body import WORD, Body
from seqct.mitigations.lut.factor import factor
from seqct.mitigations.tables.source import bytes_for

_WORD_BYTES = 8
_BLOCK_WORDS = 32  # One piece of assembly reads this many. A loop does the rest.
_REGISTERS = 4
_LANES, _LANE_BITS, _LANE = 4, 32, 0xFFFFFFFF
_STEP_COST = 4  # Of summing one vector of lanes, in words scanned.
_HELPERS = Path(__file__).with_name("scan.h")


def scan(body: Body, values: Sequence[int], index: str) -> str:
    """Scans for a narrow code and widens it, if that is less work."""
    body.helpers["scan"] = _HELPERS.read_text()
    factors, halves = factor(values), range(0, 8 * bytes_for(values), _LANE_BITS)
    steps = len(halves) * -(-len(factors.basis) // _LANES)
    is_narrow = len(factors.basis) < _LANE_BITS
    if not is_narrow or _words(factors.codes) + _STEP_COST * (steps + 1) >= _words(values):
        return _entry(body, values, index)
    code = _entry(body, factors.codes, index)
    sums = [(_sum(body, [each >> at & _LANE for each in factors.basis], code), at) for at in halves]
    return " ^ ".join([f"{factors.offset:#x}ul", *(f"{name} << {at}" for name, at in sums)])


def _sum(body: Body, basis: Sequence[int], code: str) -> str:
    """Of the vectors that the bits of `code` select."""
    padded, total = [*basis, *[0] * (-len(basis) % _LANES)], body.declare()
    terms = (
        f"SEQCT_LUT_TERMS({at}, {', '.join(f'{each:#x}u' for each in padded[at : at + _LANES])})"
        for at in range(0, len(padded), _LANES)
    )
    body.do(
        f"SEQCT_LUT_SUM({total}, {code}, {' ^ '.join(terms) or 'SEQCT_LUT_TERMS(0, 0, 0, 0, 0)'});"
    )
    return total


def _entry(body: Body, values: Sequence[int], index: str) -> str:
    size = bytes_for(values)
    bits, per_word, count = 8 * size, _WORD_BYTES // size, _words(values)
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
        body.helpers[f"scan{block}"] = _macro(block)
        at = body.let(f"({index}) / {per_word} & {block - 1}")
        chosen = _blocks(body, table.name, -(-count // block), f"({index}) / {per_word}", at, block)
    return body.opaque(f"{chosen} >> ({index}) % {per_word} * {bits} & {(1 << bits) - 1:#x}")


def _words(values: Sequence[int]) -> int:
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
        f"#if defined __x86_64__ && !defined SEQCT_LUT_PORTABLE\n{assembly}\n"
        f"#else\n{head} (_kept = seqct_lut_scan(_words, {count}, _at))\n#endif\n"
    )


def _load(mnemonic: str, word: int, register: int) -> str:
    offset = _WORD_BYTES * word
    return _both(mnemonic, (f"{offset}(%[_w])", f"[%[_w]+{offset}]"), (f"%{register}",) * 2)


def _both(mnemonic: str, source: tuple[str, ...], target: tuple[str, ...]) -> str:
    """In AT&T syntax, and for -masm=intel."""
    return f"{mnemonic} {{{source[0]}, {target[0]}|{target[1]}, {source[1]}}}"
