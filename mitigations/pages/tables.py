"""Reads of a table whose sequence of pages does not depend on the index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seqct.harness.support.summary import count
from seqct.mitigations.pages import templates
from seqct.mitigations.pages.alignment import Alignment
from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.integers import bounds, divisor
from seqct.mitigations.pages.layout import PAGE, power_of_two
from seqct.mitigations.pages.origins import Origins
from seqct.mitigations.pages.tree import Tree
from seqct.mitigations.tables.compiler import Compiler, Edit, splice
from seqct.mitigations.tables.source import Source, Table, bytes_for
from seqct.mitigations.tables.syntax import Kind


@dataclass(frozen=True)
class HardenedTable:
    name: str
    bytes: int
    pages: int
    direct_reads: int  # These stay within one page whatever the index, so they cost nothing.
    multiplexed_reads: int

    def __str__(self) -> str:
        return (
            f"Table {self.name}: {count(self.bytes, 'byte')} on {count(self.pages, 'page')}; "
            f"{self.direct_reads} direct and {count(self.multiplexed_reads, 'multiplexed read')}"
        )


class Tables:
    """`prelude` goes ahead of `text`, in which no line has moved."""

    def __init__(
        self,
        compiler: Compiler,
        text: bytes,
        names: Sequence[str],
        public: Sequence[str],
        optimise: bool,
    ) -> None:
        self._compiler, self._public, self._optimise = compiler, public, optimise
        self.prelude, self.text = "", text
        self.staged_prelude = ""  # The same for multiplexed code, whose data is staged already.
        self.results: list[HardenedTable] = []
        self.aligned: list[str] = []  # Those that are protected where they lie.
        self.readers: dict[
            str, str
        ] = {}  # The functions that read the others, and their prototypes.
        self.exposed: list[str] = []  # Those that other files can still read.
        if names:
            self._align(names)
        if rest := [each for each in names if each not in self.aligned]:
            self._copy(Source(compiler, self.text, rest))
        self.results.sort(key=lambda each: names.index(each.name))

    def parse(self, text: bytes) -> Code:
        return Code(self._compiler, text, "".join(self.readers.values()))

    def _align(self, names: Sequence[str]) -> None:
        code = self.parse(self.text)
        origins, edits = Origins(code, self._public), []
        for name in dict.fromkeys(names):
            found = Alignment(code, origins, name)
            if found.is_needed and (self._optimise or not found.is_only_read):
                self.aligned.append(name)
                self.prelude += found.prelude
                self.results.append(
                    HardenedTable(name, found.size, -(-found.size // PAGE), found.uses, 0)
                )
                edits += found.edits
        self.text = splice(self.text, edits)

    def _copy(self, source: Source) -> None:
        for table in source.tables:
            self.readers[_reader(table)] = f"{table.element} {_reader(table)}(unsigned long);\n"
        self.text = source.rewrite({each.name: _reader(each) for each in source.tables})
        self.exposed = [each.name for each in source.tables if each.exported]
        has_large = self._optimise and any(_pages(each) > 1 for each in source.tables)
        code = self.parse(self.text) if has_large else None
        edits: list[Edit] = []
        for table in source.tables:
            rows = self._read_by_row(code, table, edits) if code and _pages(table) > 1 else []
            is_flat = len(rows) < len(table.reads)
            self.prelude += _definitions(table, set(rows), flat=is_flat, optimise=self._optimise)
            self.staged_prelude += _definitions(table, set(rows), flat=is_flat, optimise=True)
            direct = len(table.reads) if self._optimise and _pages(table) == 1 else len(rows)
            size = len(table.values) * bytes_for(table.values)
            self.results.append(
                HardenedTable(table.name, size, _pages(table), direct, len(table.reads) - direct)
            )
        self.text = splice(self.text, edits)

    def _read_by_row(self, code: Code, table: Table, edits: list[Edit]) -> list[int]:
        """Rewrites the reads whose row is public, and gives the length of the row of each."""
        origins, lengths = Origins(code, self._public), []
        for call in dict.fromkeys(code.calls[_reader(table)]):
            index = call.children[1]
            start, length = _row_of_matrix(index, table, origins) or _row_of_sum(index, origins)
            if start and length * bytes_for(table.values) <= PAGE:
                name = f"seqct_row{length}_{table.name}"
                self.readers[name] = f"{table.element} {name}(unsigned long, unsigned long);\n"
                written = " + ".join(
                    f"(unsigned long)({code.syntax.one_line(n.span)})" for n in start
                )
                edits.append(
                    (range(call.span.start, index.span.start), f"{name}({written}, ".encode())
                )
                lengths.append(length)
        return lengths


def _reader(table: Table) -> str:
    return f"seqct_read_{table.name}"


def _pages(table: Table) -> int:
    return -(-len(table.values) * bytes_for(table.values) // PAGE)


def _row_of_matrix(index: Tree, table: Table, origins: Origins) -> tuple[list[Tree], int] | None:
    """The terms for the leading public subscripts, and how many entries they leave open."""
    terms = [index]
    for _ in table.shape[1:]:
        terms[:1] = terms[0].children
    fixed = next((at for at, each in enumerate(terms) if not origins.is_fixed(each)), len(terms))
    fixed = min(fixed, len(terms) - 1)
    return (terms[:fixed], math.prod(table.shape[fixed:])) if fixed else None


def _row_of_sum(index: Tree, origins: Origins) -> tuple[list[Tree], int]:
    """Likewise for an index such as `256 * row + byte`."""
    while index.kind == Kind.CSTYLE_CAST_EXPR and index.size == 8:
        index = index.children[-1]
    if origins.is_fixed(index):
        return [index], 1
    for start, column in (
        (index.children, index.children[::-1]) if index.operator in ("+", "|", "^") else ()
    ):
        limits = bounds(column, by_type=True)
        length = power_of_two(limits[1] + 1) if limits else 0
        if length and origins.is_fixed(start) and divisor(start) % length == 0:
            return [start], length
    return [], 0


def _definitions(table: Table, rows: set[int], *, flat: bool, optimise: bool) -> str:
    size = bytes_for(table.values)
    return templates.render(
        "table.c.j2",
        table=table,
        size=size,
        rows={each: power_of_two(each) for each in sorted(rows)},
        flat=flat,
        optimise=optimise,
        pages=_pages(table),
        per_page=min(PAGE // size, power_of_two(len(table.values))),
        slots=power_of_two(_pages(table)),
    )
