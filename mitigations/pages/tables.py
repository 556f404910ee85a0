"""Reads of a table whose sequence of pages does not depend on the index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seqct.harness.errors import UsageError
from seqct.mitigations.pages import templates
from seqct.mitigations.pages.tree import Code, Tree
from seqct.mitigations.tables.compiler import splice
from seqct.mitigations.tables.source import Source, Table
from seqct.mitigations.tables.syntax import Kind

PAGE = 4096


@dataclass(frozen=True)
class HardenedTable:
    name: str
    bytes: int
    pages: int
    direct_reads: int  # These stay within one page whatever the index, so they cost nothing.
    multiplexed_reads: int

    def __str__(self) -> str:
        return (
            f"Table {self.name}: {self.bytes:,} bytes on {self.pages} page(s); "
            f"{self.direct_reads} direct and {self.multiplexed_reads} multiplexed reads"
        )


def reader(table: Table, kind: str = "read") -> str:
    return f"seqct_{kind}_{table.name}"


def prototypes(tables: Sequence[Table]) -> str:
    return "".join(
        f"{each.element} {reader(each)}(unsigned long);\n"
        f"{each.element} {reader(each, 'row')}(unsigned long, unsigned long);\n"
        for each in tables
    )


def harden_tables(
    source: Source, flags: Sequence[str], *, optimise: bool
) -> tuple[str, bytes, list[HardenedTable]]:
    """The readers' definitions, and the file with calls to them. No line moves."""
    text = source.rewrite("", {each.name: reader(each) for each in source.tables})
    text = text.partition(b"\n")[2]
    by_row = [each for each in source.tables if optimise and _has_rows_within_pages(each)]
    code = Code(source.path, text, flags, prototypes(source.tables)) if by_row else None
    definitions, results, edits = [], [], []
    for table in source.tables:
        size = len(table.values) * table.element_size
        pages = -(-size // PAGE)
        if _power_of_two(pages) * table.element_size > PAGE:
            reason = f"'{table.name}' has too many pages for a staging area of one"
            raise UsageError(f"{source.path}:{table.line}: {reason}")
        calls = code.calls_to(reader(table)) if code and table in by_row else []
        fixed = [each for each in calls if _has_fixed_row(each)]
        if code:
            edits += [(call.children[0].span, reader(table, "row").encode()) for call in fixed]
            edits += [(code.operator(call.children[1]), b",") for call in fixed]
        is_flat = not calls or len(fixed) < len(calls)
        definitions.append(_definitions(table, pages, optimise, by_row=bool(fixed), flat=is_flat))
        direct = len(table.reads) if optimise and pages == 1 else len(fixed)
        results.append(HardenedTable(table.name, size, pages, direct, len(table.reads) - direct))
    return "".join(definitions), splice(text, edits), results


def _has_rows_within_pages(table: Table) -> bool:
    return table.shape[-1] <= PAGE // table.element_size < math.prod(table.shape)


def _has_fixed_row(call: Tree) -> bool:
    """Whether every subscript but the last is a constant. The index is `rows + column`."""
    rows = call.children[1].children[0]
    return not any(each.variable or each.kind == Kind.CALL_EXPR for each in rows.walk())


def _definitions(table: Table, pages: int, optimise: bool, *, by_row: bool, flat: bool) -> str:
    columns, per_page = table.shape[-1], PAGE // table.element_size
    return templates.render(
        "table.c.j2",
        table=table,
        read=reader(table) if flat else None,
        read_row=reader(table, "row") if by_row else None,
        optimise=optimise,
        word=f"__UINT{8 * table.element_size}_TYPE__",
        rows=[table.values[at : at + columns] for at in range(0, len(table.values), columns)],
        columns=_power_of_two(columns),
        pages=pages,
        per_page=min(per_page, _power_of_two(len(table.values))),
        slots=_power_of_two(pages),
        page_size=PAGE,
    )


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
