"""The ways to look up a table. Each writes into a Body, and returns the entry's C expression."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from seqct.mitigations.lut.body import LINE_BYTES, Body
from seqct.mitigations.lut.circuit.words import Words, word
from seqct.mitigations.lut.factor import factor
from seqct.mitigations.lut.merge import merge
from seqct.mitigations.lut.scan import scan
from seqct.mitigations.lut.yosys import Circuit, Wire, synthesise
from seqct.mitigations.tables.source import bytes_for

Lookup = Callable[[Body, Sequence[int], str], str]
Held = dict[Wire, tuple[str, int]]  # The variable that has each wire, and at which bit.

# HyCaMi §3, for a 32 KiB cache with 8 ways: lines that are this far apart share a set.
_CACHE_BYTES = 32768
_SET_STRIDE = 4096


@dataclass(frozen=True)
class Form:
    lookup: Lookup
    line_safe: bool
    most_entries: int
    constant_time: bool = False
    lut_inputs: int = 6  # In the circuit of a whole function.


def _by_lines(body: Body, values: Sequence[int], index: str) -> str:
    """Loads the same place in every line, and picks the right one in registers."""
    size = bytes_for(values)
    per_line, bits = LINE_BYTES // size, 8 * size
    lines = _lines(values)
    lanes = min(8 // size, 1 << (lines - 1).bit_length())
    groups = -(-lines // lanes)
    table = body.table({0: [*values, *[0] * (groups * lanes * per_line - len(values))]})
    body.loads += groups * lanes
    place = body.offset(table, index, per_line)
    if lines == 1:
        return body.opaque(table.at(place))

    def group(first: str) -> str:
        loads = (table.at(f"{place} + {first}{n * LINE_BYTES}") for n in range(lanes))
        return " |\n    ".join(f"{load} << {n * bits}" for n, load in enumerate(loads))

    if groups == 1:
        chosen = body.let(group(""))
    else:
        chosen, counter = body.let("0"), body.let("0")
        body.do(f"for (; {counter} < {groups}; ++{counter}) {{")
        # Or the compiler may count with a pointer that holds the secret.
        number = body.opaque(counter)
        matches = body.opaque(f"(({number} ^ {index} / {lanes * per_line}) - 1) >> 63")
        body.do(f"{chosen} |= -{matches} & ({group(f'{number} * {lanes * LINE_BYTES} + ')});")
        body.do("}")
    lane = f"({index} / {per_line} & {lanes - 1})"
    return body.opaque(f"{chosen} >> {lane} * {bits} & {(1 << bits) - 1:#x}")


def _mapped(body: Body, values: Sequence[int], index: str, inputs: int) -> str:
    """SecLUT: a circuit from Yosys, with one load for each merged LUT."""
    circuit = circuit_of(values, inputs)
    held: Held = {wire: (index, n) for n, wire in enumerate(circuit.inputs)}
    _load_luts(body, circuit, held, inputs)
    return body.opaque(gather(circuit.outputs, held))


def circuit_of(values: Sequence[int], inputs: int) -> Circuit:
    gates = Words()
    index = tuple(gates.input() for _ in range(max((len(values) - 1).bit_length(), 1)))
    width = max(max(values).bit_length(), 1)
    outputs = gates.pick(index, [word(each, width) for each in values])
    return synthesise(gates, index, outputs, inputs, restructure=True)


def evaluate(body: Body, circuit: Circuit, held: Held, form: Form) -> None:
    """Writes its LUTs, and adds their outputs to `held`."""
    if not form.constant_time:
        return _load_luts(body, circuit, held, form.lut_inputs)
    # The 64 rows of a LUT fit a register.
    for group in merge(circuit, form.lut_inputs):
        order = sorted(group.inputs, key=held.__getitem__)
        entries, at = group.entries(order), body.let(gather(order, held))
        for n, lut in enumerate(group.luts):
            truth = sum((each >> n & 1) << row for row, each in enumerate(entries))
            held[lut.output] = body.opaque(f"{truth:#x}ul >> {at}"), 0


def _load_luts(body: Body, circuit: Circuit, held: Held, inputs: int) -> None:
    for group in merge(circuit, inputs):
        order = sorted(group.inputs, key=held.__getitem__)
        entries, at = group.entries(order), body.let(gather(order, held))
        if 1 << inputs <= LINE_BYTES:
            table = body.table({0: entries})
        else:
            starts = range(0, len(entries), LINE_BYTES)
            parts = {n * _SET_STRIDE: entries[s : s + LINE_BYTES] for n, s in enumerate(starts)}
            table = body.table(parts, _CACHE_BYTES)
            at = body.let(f"{at} / {LINE_BYTES} * {_SET_STRIDE} | {at} % {LINE_BYTES}")
        body.loads += 1
        name = body.opaque(table.at(at))
        held |= {lut.output: (name, n) for n, lut in enumerate(group.luts)}


def gather(wires: Sequence[Wire], held: Held) -> str:
    """Bit n is `wires[n]`. Bits that move by the same distance share a shift and a mask."""
    moves = sorted((held[w][0], held[w][1] - n, n) for n, w in enumerate(wires) if w in held)
    terms = [
        f"({name} {'>>' if shift >= 0 else '<<'} {abs(shift)} & {sum(1 << m[2] for m in run):#x})"
        for (name, shift), run in itertools.groupby(moves, key=lambda move: move[:2])
    ]
    ones = sum(1 << n for n, wire in enumerate(wires) if wire == "1")
    return " | ".join([*terms, hex(ones)] if ones or not terms else terms)


def _lines(values: Sequence[int]) -> int:
    return -(-len(values) * bytes_for(values) // LINE_BYTES)


def _factored(lookup: Lookup, body: Body, values: Sequence[int], index: str) -> str:
    """Looks up a narrow code, and widens it with tables of one line, if that takes fewer loads."""
    factors = factor(values)
    bits = (LINE_BYTES // bytes_for(values)).bit_length() - 1
    expansions = factors.expansions(bits)
    if _lines(factors.codes) + len(expansions) >= _lines(values):
        return lookup(body, values, index)
    code = lookup(body, factors.codes, index)
    body.loads += len(expansions)
    terms = []
    for n, entries in enumerate(expansions):
        table = body.table({0: entries})
        terms.append(table.at(body.offset(table, f"{code} >> {n * bits}", len(entries))))
    return " ^\n    ".join(terms)


DEFAULT_FORM = "scan"
FORMS = {
    "scan": Form(scan, True, 1 << 16, constant_time=True),
    "lines": Form(functools.partial(_factored, _by_lines), True, 1 << 16),
    "seclut-6": Form(
        functools.partial(_factored, functools.partial(_mapped, inputs=6)), True, 1 << 12
    ),
    # Not factored, so that every load goes to the same set.
    "seclut-8": Form(functools.partial(_mapped, inputs=8), False, 1 << 12, lut_inputs=8),
}
