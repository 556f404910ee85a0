"""The inputs of a target, as users write them: SYMBOL[+OFFSET][:BYTES][=MIN..MAX]."""

import re
from dataclasses import dataclass

from seqct.harness import engine
from seqct.harness.support.errors import UsageError

# A name may hold `::`, as in C++ and Rust.
_FORM = re.compile(r"((?:::|[^:+=])*)(?:\+([^:=]*))?(?::([^=]*))?(?:=(.*))?", re.DOTALL)
_WORD = 8


@dataclass(frozen=True)
class InputName:
    text: str
    symbol: str
    offset: int
    size: int | None
    limits: tuple[int, int] | None

    @classmethod
    def parse(cls, text: str) -> "InputName":
        match = _FORM.fullmatch(text)
        assert match  # Each part takes whatever the others leave.
        symbol, offset, size, limits = match.groups()

        def number(digits: str, what: str) -> int:
            try:
                return int(digits, 0)
            except ValueError:
                raise UsageError(f"in '{text}', '{digits}' is not {what}") from None

        lowest, _, highest = (limits or "").partition("..")
        bound = "a number: write =MIN..MAX"
        return cls(
            text,
            symbol,
            0 if offset is None else number(offset, "an offset"),
            None if size is None else number(size, "a number of bytes"),
            None if limits is None else (number(lowest, bound), number(highest, bound)),
        )

    def bounds(self, size: int) -> engine.Bounds | None:
        """For an input of `size` bytes."""
        if not self.limits:
            return None
        if size > _WORD:
            raise UsageError(f"'{self.text}' has {size} bytes, and only an integer can be bounded")
        (lowest, highest), values = self.limits, 1 << 8 * size
        if not -values // 2 <= lowest <= highest < (values // 2 if lowest < 0 else values):
            raise UsageError(f"the bounds of '{self.text}' are not a range of {size}-byte integers")
        return {"lowest": lowest % 2**64, "highest": highest % 2**64}
