"""Results as JSON, and as text: each kind of result has a `lines` method."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

Json = dict[str, Any]


def to_json(value: object) -> str:
    return json.dumps(value, indent=1, default=dataclasses.asdict) + "\n"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


class _Tested(Protocol):
    @property
    def suite(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def design(self) -> str: ...
    @property
    def as_expected(self) -> bool: ...


_T = TypeVar("_T", bound=_Tested)


def by_design(title: str, results: Sequence[_T], describe: Callable[[_T], str]) -> list[str]:
    """A row for each gadget or attack, and a column for each design."""
    rows: dict[str, dict[str, str]] = {}
    for each in results:
        cell = describe(each) + ("" if each.as_expected else " UNEXPECTED")
        rows.setdefault(f"{each.suite}/{each.name}", {})[each.design] = cell
    header = [title, *dict.fromkeys(each.design for each in results)]
    return table(header, ([name, *cells.values()] for name, cells in rows.items()))


def conclusion(verdict: str, reasons: Sequence[str], most: int = 20) -> list[str]:
    more = [f"  and {len(reasons) - most} more"] if len(reasons) > most else []
    return [f"Verdict: {verdict}", *(f"  {reason}" for reason in reasons[:most]), *more]


def printable(line: str) -> str:
    """Symbols come from users' files, and must not be able to steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
