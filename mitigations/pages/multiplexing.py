"""Deterministic multiplexing of code.

Each block of a region's execution tree is compiled here, so that it is known to stay on its pages
whatever compiles the output. At run time the region's data is fetched into one page. Then, level by
level, every candidate block is fetched into another, where all but the real one return at once.
"""

import re
import tempfile
from collections import Counter
from pathlib import Path

from seqct.harness.support.errors import UsageError
from seqct.mitigations.pages import templates
from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.footprint import Footprint, Staged
from seqct.mitigations.pages.layout import PAGE, StagedObject, UnstageableError, lay_out
from seqct.mitigations.pages.linker import CONSTANTS, Linker
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.tree import Tree
from seqct.mitigations.pages.validity import Room, Validity
from seqct.mitigations.tables.compiler import Edit, splice
from seqct.mitigations.tables.syntax import span

_OPTIONS = (
    *("-O2", "-g0", "-fwhole-program", "-fPIE", "-ffunction-sections", "-fdata-sections"),
    # Nothing that reaches beyond the staging area, or that hides how much stack is used.
    *("-fno-jump-tables", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-fno-sanitize=all"),
    *("-mno-red-zone", "-fno-reorder-blocks-and-partition", "-fno-ipa-icf", "-fno-strict-aliasing"),
    # Small code, whose addresses `check` can follow.
    *("-fno-inline-functions", "-fno-tree-vectorize", "-fno-tree-loop-distribute-patterns"),
    *("-fno-align-jumps", "-fno-align-loops", "-mno-avx"),
)
_BOUNDS = ("-fsanitize=bounds-strict", "-fsanitize-undefined-trap-on-error")
_NEXT, _RESULT = "seqct_next", "seqct_result"


class Multiplexed:
    """`prelude` goes ahead of the file, and `edits` replace the region.

    `readers` defines the functions that read tables.
    """

    def __init__(self, code: Code, region: Region, readers: str) -> None:
        self._code, self.region = code, region
        self._name = f"seqct_region{region.statement.span.start}"
        self._footprint = Footprint(code, region)
        result = region.function.cursor.result_type
        self._result_type = region.function.result_type if region.is_whole else ""
        self._objects = [StagedObject(_NEXT, f"&{_NEXT}", 8)]
        if self._result_type:
            self._objects.append(
                StagedObject(_RESULT, f"&{_RESULT}", result.get_size(), is_written=True)
            )
        self._renamed: list[Edit] = []
        self._list_footprint()
        try:
            self.prelude = self._link(readers)
        except UnstageableError as error:
            code.refuse(region.statement, str(error))
        self.globals = list(self._footprint.globals)
        self.edits = self._replacement()

    def _list_footprint(self) -> None:
        footprint, validity = self._footprint, Validity(self._code)
        for name, each in footprint.globals.items():
            self._objects.append(
                StagedObject(name, f"{address_of(name)}()", each.size, each.is_written)
            )
        for each in footprint.locals:
            self._rename(each, "&{}", "(*(__typeof__({}) *){slot})", None)
        for each in footprint.pointers:
            self._rename(
                each, "{}", "(*(__typeof__({}) *){slot})", validity.of_pointer(each.uses[0])
            )
        for each in footprint.elements:
            self._rename(
                each, "&{}", "(**(__typeof__({}) **){slot})", validity.of_place(each.uses[0])
            )

    def _rename(self, staged: Staged, address: str, copy: str, window: Room | None) -> None:
        """`window` is what is known to be there, unless this is a variable."""
        is_probed = bool(window and not window.holds(staged.size, is_written=staged.is_written))
        slot, where = f"seqct_slot{len(self._objects)}", span(staged.uses[0].cursor)
        text = self._code.syntax.one_line(where)
        self._objects.append(
            StagedObject(
                slot, address.format(text), staged.size, staged.is_written, bool(window), is_probed
            )
        )
        new = copy.format(text, slot=f"{slot}_").encode()
        self._renamed += [(span(each.cursor), new) for each in staged.uses]

    def _source(self, extent: range) -> str:
        edits = [(at, new) for at, new in self._renamed if at.start in extent]
        return splice(self._code.text, edits, extent).decode(errors="surrogateescape")

    def _statement(self, node: Tree) -> str:
        return self._source(range(node.span.start, self._code.end(node)))

    def _blocks(self) -> bytes:
        """The file with a function for each block, nested where it sees the region's types."""
        statement = self.region.statement
        variables = (each.variable for part in self.region.parts for each in part.walk())
        nested = templates.render(
            "blocks.c.j2",
            region=self.region,
            slots=[n.symbol for n in self._objects if n.symbol not in self._footprint.globals],
            counters={
                each.name
                for each in variables
                if each
                and statement.declares(each)
                and each.cursor.location.offset not in statement.span
            },
            result_type=self._result_type,
            statement=self._statement,
            expression=lambda node: self._source(node.span),
        )
        kept = [self.region.function.cursor.spelling, *self._footprint.globals]
        end = self._code.end(statement)
        opening = b"{" + nested.encode(errors="surrogateescape") + b"\n#line %d\n" % statement.line
        edits = [
            (range(statement.span.start, statement.span.start), opening),
            (range(end, end), b"}"),
        ]
        return splice(self._code.text, edits) + templates.render("library.c.j2", kept=kept).encode()

    def _link(self, readers: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            options: tuple[str, ...] = (*_OPTIONS, "-fstack-usage", "-dumpbase", f"{folder}/blocks")
            options += _BOUNDS if self._footprint.checks_bounds else ()
            try:
                elf = self._code.compiler.compile(self._blocks(), *options, prelude=readers)
            except UsageError as error:
                raise UnstageableError(f"gcc cannot compile it apart: {error}") from None
            frames = _frames(Path(folder, "blocks.su").read_text(errors="replace"))
        levels = [[f"seqct_block{each.number}" for each in level] for level in self.region.levels()]
        linker = Linker(elf, frames, levels, {each.symbol for each in self._objects})
        if linker.constants:
            self._objects.insert(
                1, StagedObject(CONSTANTS, f"{self._name}_constants", len(linker.constants))
            )
        self._layout = lay_out(linker.stack, self._objects)
        return templates.render(
            "region.c.j2",
            name=self._name,
            line=self.region.statement.line,
            images=linker.images(self._layout.offsets),
            constants=linker.constants,
        )

    def _replacement(self) -> list[Edit]:
        """The original stays, unreachable, for the reader and so that nothing becomes unused."""
        statement, selector = self.region.statement, self.region.selector
        start, end = statement.span.start, self._code.end(statement)
        run = templates.render(
            "staging.c.j2",
            name=self._name,
            objects=self._objects,
            result_type=self._result_type,
            layout=self._layout,
        )
        closing = (range(end, end), b" } }")
        if not selector:
            opening = (
                f"{{ unsigned long {_NEXT} = {self.region.entries[0]}; {' '.join(run.split())} "
            )
            return [(range(start, start), opening.encode() + b"if (0) { "), closing]
        taken, skipped = self.region.entries
        choice = f"{skipped} ^ ({taken ^ skipped} & seqct_predicate(!!("
        rest = range(selector.span.stop, statement.children[1].span.start)
        return [
            (range(start, selector.span.start), f"{{ unsigned long {_NEXT} = {choice}".encode()),
            (rest, f"))); {' '.join(run.split())} if (0) {{ if (0) ".encode()),
            closing,
        ]


def address_of(name: str) -> str:
    """A function, since the variable may be hidden or still undeclared where it is staged."""
    return f"seqct_address_of_{name}"


def _frames(report: str) -> Counter[str]:
    """From gcc's -fstack-usage."""
    frames: Counter[str] = Counter()
    for name, size, kind in re.findall(r"([^:\t.]+)[^:\t]*\t(\d+)\t(.*)", report):
        frames[name] += PAGE if kind == "dynamic" else int(size)
    return frames
