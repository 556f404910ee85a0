"""A Boolean circuit that folds constants and shares equal gates as it grows."""

import functools
from collections.abc import Iterable, Mapping, Sequence

# Twice the number of a gate, plus one if it is inverted. Gate 0 is the constant false.
Bit = int
FALSE, TRUE = 0, 1

MOST_GATES = 300_000
_MOST_ENUMERATED_INPUTS = 16
_INPUT, _AND, _XOR, _MUX = "input", "{} & {}", "{} ^ {}", "{} ? {} : {}"


class TooLargeError(Exception):
    pass


class Gates:
    def __init__(self) -> None:
        self._gates: list[tuple[str, tuple[Bit, ...]]] = [(_INPUT, ())]
        self._known: dict[tuple[str, tuple[Bit, ...]], Bit] = {}

    def input(self) -> Bit:
        self._gates.append((_INPUT, ()))
        return 2 * len(self._gates) - 2

    def both(self, one: Bit, two: Bit) -> Bit:
        one, two = min(one, two), max(one, two)
        if one in (FALSE, two ^ 1):
            return FALSE
        return two if one in (TRUE, two) else self._gate(_AND, one, two)

    def either(self, one: Bit, two: Bit) -> Bit:
        """`g & c` or `g & !c` is `g`, which is how the paths of a branch join."""
        first, second = self._factors(one), self._factors(two)
        for shared in first & second:
            if {each ^ 1 for each in first - {shared}} == second - {shared}:
                return shared
        return self.both(one ^ 1, two ^ 1) ^ 1

    def any(self, bits: Iterable[Bit]) -> Bit:
        return functools.reduce(self.either, bits, FALSE)

    def xor(self, one: Bit, two: Bit) -> Bit:
        low, high, inverted = min(one, two) & ~1, max(one, two) & ~1, (one ^ two) & 1
        if low in (FALSE, high):
            return low ^ high ^ inverted
        return self._gate(_XOR, low, high) ^ inverted

    def choose(self, test: Bit, yes: Bit, no: Bit) -> Bit:
        if yes == no or test <= TRUE:
            return yes if test else no
        if test & 1:
            test, yes, no = test ^ 1, no, yes
        if no & 1:
            return self.choose(test, yes ^ 1, no ^ 1) ^ 1
        if no == FALSE:
            return self.both(test, yes)
        if yes <= TRUE:
            return self.both(test ^ 1, no ^ yes) ^ yes
        return self._gate(_MUX, test, yes, no)

    def simulate(self, bit: Bit, inputs: Mapping[Bit, int], cases: int) -> int:
        """Bit n of each number belongs to case n."""
        ones, values = (1 << cases) - 1, {FALSE: 0, TRUE: (1 << cases) - 1}
        for number in self._cone([bit]):
            kind, operands = self._gates[number]
            a, b, c, *_ = *(values[each] for each in operands), 0, 0, 0
            if kind == _INPUT:
                value = inputs[2 * number]
            else:
                value = a & b if kind == _AND else a ^ b if kind == _XOR else a & b | ~a & c
            values[2 * number], values[2 * number + 1] = value, value ^ ones
        return values[bit]

    def is_never(self, bit: Bit) -> bool:
        """Tries every case, if there are few."""
        inputs = [2 * each for each in self._cone([bit]) if self._gates[each][0] == _INPUT]
        if len(inputs) > _MOST_ENUMERATED_INPUTS:
            return False
        cases = 1 << len(inputs)
        columns = {
            each: ((1 << cases) - 1) // ((1 << (1 << n)) + 1) for n, each in enumerate(inputs)
        }
        return not self.simulate(bit, columns, cases)

    def verilog(self, inputs: Sequence[Bit], outputs: Sequence[Bit]) -> str:
        names = {0: "1'b0"} | {each // 2: f"x[{n}]" for n, each in enumerate(inputs)}

        def name(bit: Bit) -> str:
            return "~" * (bit & 1) + names.get(bit // 2, f"n{bit // 2}")

        ports = f"input [{max(len(inputs), 1) - 1}:0] x, output [{len(outputs) - 1}:0] y"
        lines = [f"module circuit({ports});"]
        for number in self._cone(outputs):
            kind, operands = self._gates[number]
            if kind != _INPUT:
                lines.append(f"  wire n{number} = {kind.format(*map(name, operands))};")
        lines += [f"  assign y[{n}] = {name(each)};" for n, each in enumerate(outputs)]
        return "\n".join([*lines, "endmodule\n"])

    def _gate(self, kind: str, *operands: Bit) -> Bit:
        gate = (kind, operands)
        if gate not in self._known:
            if len(self._gates) > MOST_GATES:
                raise TooLargeError
            self._known[gate] = 2 * len(self._gates)
            self._gates.append(gate)
        return self._known[gate]

    def _factors(self, bit: Bit) -> set[Bit]:
        kind, operands = self._gates[bit // 2]
        return set(operands) if kind == _AND and not bit & 1 else set()

    def _cone(self, bits: Iterable[Bit]) -> list[int]:
        """The gates that they depend on, each after its operands."""
        found, pending = {0}, [each // 2 for each in bits]
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                pending += [each // 2 for each in self._gates[number][1]]
        return sorted(found)[1:]
