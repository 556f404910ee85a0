"""Integer arithmetic as gates. A word has its least significant bit first."""

import functools
from collections.abc import Sequence

from seqct.mitigations.lut.circuit.gates import FALSE, TRUE, Bit, Gates
from seqct.mitigations.lut.factor import factor

Word = tuple[Bit, ...]


@functools.lru_cache(maxsize=4096)
def word(value: int, width: int) -> Word:
    return tuple(value >> n & 1 for n in range(width))


def known(bits: Word) -> int | None:
    """Its unsigned value, if no input decides it."""
    return sum(bit << n for n, bit in enumerate(bits)) if max(bits, default=0) <= TRUE else None


def resized(bits: Word, width: int, *, signed: bool = False) -> Word:
    return (bits + (bits[-1] if signed else FALSE,) * (width - len(bits)))[:width]


def inverted(bits: Word) -> Word:
    return tuple(each ^ 1 for each in bits)


class Words(Gates):
    def select(self, test: Bit, yes: Word, no: Word) -> Word:
        if yes == no:
            return yes
        return tuple(self.choose(test, a, b) for a, b in zip(yes, no, strict=True))

    def add(self, one: Word, two: Word, carry: Bit = FALSE) -> Word:
        total = []
        for a, b in zip(one, two, strict=True):
            differs = self.xor(a, b)
            total.append(self.xor(differs, carry))
            carry = self.choose(differs, carry, a)
        return tuple(total)

    def subtract(self, one: Word, two: Word) -> Word:
        return self.add(one, inverted(two), TRUE)

    def negate_if(self, test: Bit, bits: Word) -> Word:
        return self.add(tuple(self.xor(test, each) for each in bits), word(0, len(bits)), test)

    def multiply(self, one: Word, two: Word) -> Word:
        one, two = sorted((one, two), key=lambda each: each.count(FALSE))
        total = word(0, len(one))
        for n, bit in enumerate(two):
            if bit != FALSE:
                row = tuple(self.both(bit, each) for each in one[: len(one) - n])
                total = total[:n] + self.add(total[n:], row)
        return total

    def divide(self, one: Word, two: Word, *, signed: bool) -> tuple[Word, Word]:
        """The quotient, rounded towards zero, and the remainder."""
        signs = (one[-1], two[-1]) if signed else (FALSE, FALSE)
        one, two = self.negate_if(signs[0], one), self.negate_if(signs[1], two)
        width = max((n + 1 for n, bit in enumerate(two) if bit != FALSE), default=1)
        rest, divisor, quotient = word(0, width), resized(two, width + 1), []
        for bit in reversed(one):
            rest = (bit, *rest)
            quotient.append(self.less(rest, divisor) ^ 1)
            rest = self.select(quotient[-1], self.subtract(rest, divisor), rest)[:width]
        return (
            self.negate_if(self.xor(*signs), tuple(reversed(quotient))),
            self.negate_if(signs[0], resized(rest, len(one))),
        )

    def less(self, one: Word, two: Word, *, signed: bool = False) -> Bit:
        if signed:
            one, two = (*one[:-1], two[-1]), (*two[:-1], one[-1])
        result = FALSE
        for a, b in zip(one, two, strict=True):
            result = self.choose(self.xor(a, b), b, result)
        return result

    def equal(self, one: Word, two: Word) -> Bit:
        return self.any(map(self.xor, one, two)) ^ 1

    def shift_right(self, bits: Word, count: Word, *, signed: bool = False) -> Word:
        """As on x86, the count is taken modulo the width."""
        for n, bit in enumerate(count[: (len(bits) - 1).bit_length()]):
            if bit != FALSE:
                bits = self.select(bit, resized(bits[1 << n :], len(bits), signed=signed), bits)
        return bits

    def shift_left(self, bits: Word, count: Word) -> Word:
        return self.shift_right(bits[::-1], count)[::-1]

    def count(self, bits: Word) -> Word:
        width = len(bits).bit_length()
        return functools.reduce(self.add, (resized((each,), width) for each in bits))

    def trailing_zeros(self, bits: Word) -> Word:
        width = len(bits).bit_length()
        result = word(0, width)
        for n in reversed(range(len(bits))):
            result = self.select(bits[n], word(n, width), result)
        return result

    def pick(self, index: Word, entries: Sequence[Word]) -> Word:
        """A tree of multiplexers, with the low bits of the index at its leaves."""
        level = [*entries, *[word(0, len(entries[0]))] * ((1 << len(index)) - len(entries))]
        for bit in index:
            level = [self.select(bit, b, a) for a, b in zip(level[::2], level[1::2], strict=True)]
        return level[0]

    def look_up(self, index: Word, values: Sequence[int], width: int) -> Word:
        """Only the independent bits of a constant table need trees. The rest are their sums."""
        factors = factor(values)
        code = self.pick(index, [word(each, len(factors.basis)) for each in factors.codes])
        result = word(factors.offset, width)
        for bit, vector in zip(code, factors.basis, strict=True):
            result = tuple(self.xor(old, bit * (vector >> n & 1)) for n, old in enumerate(result))
        return result
