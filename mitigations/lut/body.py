"""The body of one generated C function. It needs no headers."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from seqct.mitigations.tables.source import bytes_for

LINE_BYTES = 64
WORD = "unsigned long"
_TYPES = {1: "unsigned char", 2: "unsigned short", 4: "unsigned int", 8: WORD}


@dataclass(frozen=True)
class Array:
    name: str
    size: int  # Of an entry.

    def at(self, offset: str) -> str:
        """Through volatile, the compiler can neither drop a load nor make it conditional."""
        return f"({WORD})*(const volatile {_TYPES[self.size]} *)(({WORD}){self.name} + {offset})"


@dataclass
class Body:
    """Every name that it makes starts with an underscore, out of the way of the user's -D."""

    loads: int = 0
    table_bytes: int = 0
    helpers: dict[str, str] = field(default_factory=dict)  # Code that must precede it, by name.
    _depth: int = 0
    _declarations: list[str] = field(default_factory=list)
    _statements: list[str] = field(default_factory=list)

    def table(
        self, parts: Mapping[int, Sequence[int]], alignment: int = LINE_BYTES, size: int = 0
    ) -> Array:
        """An array that holds each part at its index, and is padded to whole lines."""
        size = size or bytes_for([max(part) for part in parts.values()])
        end = max(start + len(part) for start, part in parts.items())
        length = end + -end % (LINE_BYTES // size)
        self.table_bytes += length * size
        name = f"_t{len(self._declarations)}"
        rows = (
            (f"[{start}] = " if start else "") + ", ".join(map(hex, part)) + ","
            for start, part in parts.items()
        )
        values = "\n".join(textwrap.indent(textwrap.fill(row, 94), "    ") for row in rows)
        self._declarations.append(
            f"static const {_TYPES[size]} {name}[{length}] "
            f"__attribute__((__aligned__({alignment}))) = {{\n{values}\n}};"
        )
        return Array(name, size)

    def offset(self, array: Array, index: str, entries: int) -> str:
        """In bytes, of entry `index % entries`. Masking last shows its range in the binary."""
        scaled = self.opaque(f"({index}) * {array.size}")
        return self.opaque(f"{scaled} & {(entries - 1) * array.size}")

    def declare(self) -> str:
        name = f"_v{len(self._declarations)}"
        self._declarations.append(f"{WORD} {name};")
        return name

    def let(self, expression: str) -> str:
        name = self.declare()
        self.do(f"{name} = {expression};")
        return name

    def opaque(self, expression: str) -> str:
        """A value that the compiler knows nothing of, so it keeps masks and adds no branch."""
        name = self.let(expression)
        self.do(f'__asm__("" : "+r"({name}));')
        return name

    def do(self, statement: str) -> None:
        self._depth -= statement == "}"
        self._statements.append(textwrap.indent(statement, "  " * self._depth))
        self._depth += statement.endswith("{")

    def function(self, head: str, result: str | None) -> str:
        lines = [*self._declarations, *self._statements, *[f"return {result};"] * bool(result)]
        body = textwrap.indent("\n".join(lines), "  ")
        return f"static __inline__ __attribute__((__unused__)) {head} {{\n{body}\n}}\n"
