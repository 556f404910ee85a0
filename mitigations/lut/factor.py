"""Splits a table into a narrower one and a linear map.

Cipher tables are often an S-box with the next linear layer folded in: the 32-bit entries of an AES
T-table span only 8 dimensions over GF(2). Only those 8 bits need a protected lookup.
"""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Factors:
    """Entry i is `offset`, xor the vectors of `basis` that the bits of `codes[i]` select."""

    offset: int
    basis: tuple[int, ...]
    codes: tuple[int, ...]

    def expansions(self, bits: int) -> list[list[int]]:
        """One table for each `bits` bits of a code. Their entries xor to the original one."""
        chunks = [self.basis[at : at + bits] for at in range(0, len(self.basis), bits)] or [()]
        return [
            [_combine(chunk, code) ^ (0 if n else self.offset) for code in range(1 << len(chunk))]
            for n, chunk in enumerate(chunks)
        ]


def factor(values: Sequence[int]) -> Factors:
    """Gaussian elimination. The basis stays reduced, so a code is some of an entry's own bits."""
    basis: list[int] = []
    for value in set(values):
        rest = functools.reduce(lambda rest, row: min(rest, rest ^ row), basis, value ^ values[0])
        if rest:
            basis = sorted([*(min(row, row ^ rest) for row in basis), rest])
    offset = functools.reduce(lambda rest, row: min(rest, rest ^ row), basis, values[0])
    pivots = [row.bit_length() - 1 for row in basis]
    codes = (sum((value >> at & 1) << n for n, at in enumerate(pivots)) for value in values)
    return Factors(offset, tuple(basis), tuple(codes))


def _combine(vectors: Sequence[int], code: int) -> int:
    return functools.reduce(operator.xor, (v for n, v in enumerate(vectors) if code >> n & 1), 0)
