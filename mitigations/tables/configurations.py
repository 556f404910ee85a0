"""Makes a hardened file fail to compile under options for which it is not hardened, or not right.

A skipped branch of the file itself gets an error where it uses a table. A header cannot be edited,
so the end of the file tests the macros that chose its branches instead.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.mitigations.tables.compiler import Compiler, Edit
from seqct.mitigations.tables.syntax import MAIN, Extent, Syntax

_MESSAGE = "hardened for other preprocessor options: run seqct harden again, with --cflag"
_IGNORED = re.compile(
    rb"""/\*.*?\*/|//(?:\\\r?\n|[^\r\n])*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\\r?\n""",
    re.DOTALL,
)
_NAME = re.compile(rb"(?<![\w$\x80-\xff])[A-Za-z_$\x80-\xff][\w$\x80-\xff]*")
_DIRECTIVE = re.compile(rb"\s*#\s*(\w*)")
_INCLUDED = re.compile(rb'#\s*include\s*"([^"]+)"')
_INTEGER = re.compile(r"[\s(]*-?(0[xX][\da-fA-F]+|\d+)[uUlL]*[\s)]*")
_OPENS = ("if", "ifdef", "ifndef")
_CONDITIONALS = (*_OPENS, "elif", "elifdef", "elifndef", "else", "endif")


@dataclass(frozen=True)
class _Line:
    """A logical one, that the preprocessor skipped."""

    file: str
    span: range
    text: bytes  # With blanks for comments and strings.
    directive: str
    names: list[str]  # But for the directive.
    tested: set[str]  # What the conditional that skips it depends on.
    is_outermost: bool  # Whether it is outside all braces.

    @property
    def defined(self) -> str:
        return self.names[0] if self.directive == "define" and self.names else ""


class Configurations:
    def __init__(self, compiler: Compiler, syntax: Syntax, tables: Collection[str]) -> None:
        self._compiler, self._syntax, self._tables = compiler, syntax, tables
        self._bodies: dict[str, set[str]] = defaultdict(set)
        for name, tokens in syntax.macros():
            self._bodies[name].update(tokens)
        self._used = {name: set(body) for name, body in self._bodies.items()}
        self._lines = [
            line
            for file, skipped in syntax.skipped().items()
            for line in _skipped_lines(file, syntax.text_of(file), skipped)
        ]
        for each in self._lines:
            if each.defined:
                self._bodies[each.defined].update(each.names[1:], ["##"] * (b"##" in each.text))
        self._pasting = _closure({"##"}, _users(self._bodies))
        pasted = (name for name in self._pasting if any(map(self._is_part, self._bodies[name])))
        self._reaching = _closure({*tables, *pasted}, _users(self._bodies))

    def errors(self) -> Iterator[Edit]:
        for line in self._lines:
            if line.file == MAIN and (names := self._uses(line)):
                if line.directive:
                    yield line.span, f'#error "{_MESSAGE}"'.encode()
                    continue
                found = next(n for n in _NAME.finditer(line.text) if _decoded(n[0]) in names)
                at = line.span.start + found.start()
                yield range(at, at), f'_Pragma("GCC error \\"{_MESSAGE}\\"") '.encode()

    def tests(self, copied: Sequence[Extent], definitions: Collection[str] = ()) -> bytes:
        """For the end of the file. The output no longer follows changes to `copied`.

        That holds the `definitions`, for which a skipped branch may have others.
        """
        texts = (self._syntax.text_of(file)[at.start : at.stop] for file, at in copied)
        baked = _closure({name for each in texts for name in _names(_blanked(each))}, self._used)
        reading, changing = set(), set()
        for line in self._lines:
            if line.file != MAIN and self._uses(line):
                reading |= line.tested
            is_within = any(file == line.file and line.span.start in at for file, at in copied)
            redefines = (
                line.is_outermost and not line.directive and set(line.names) & {*definitions}
            )
            if is_within or redefines or line.defined in baked:
                changing |= line.tested
        if not reading and not changing and not any(map(self._is_own, baked)):
            return b""
        terms = list(self._terms(reading, changing, baked))
        if not terms:
            return b""
        text = f'\n#if {" || ".join(terms)}\n#error "{_MESSAGE}"\n#endif\n'
        return text.replace("\n", "\r\n" if b"\r\n" in self._syntax.text else "\n").encode()

    def _terms(self, reading: set[str], changing: set[str], baked: set[str]) -> Iterator[str]:
        """Each holds if a macro has changed. What tells gcc from clang is left out."""
        ours = self._compiler.definitions(self._syntax.text)
        for name in sorted(_closure(reading | changing, self._used) | baked):
            value, other = ours.get(name), self._syntax.definition(name)
            is_reserved = bool(re.match("_[_A-Z]", name))
            is_tested = name in reading or (name in changing and not is_reserved)
            if (value is None) != (other is None) or name == "defined":
                continue
            is_number = value and _INTEGER.fullmatch(value) and value.replace(" ", "") == other
            if is_number and self._is_own(name):
                yield f"({name} + 0) != {value}"
            if is_tested:
                yield f"{'' if value is None else '!'}defined {name}"

    def _is_own(self, macro: str) -> bool:
        """Whether the user's files or options define it."""
        options = (each.removeprefix("-D").partition("=")[0] for each in self._compiler.flags)
        return macro in self._used or macro in options

    def _uses(self, line: _Line) -> set[str]:
        """The names by which it may reach a table."""
        names = set(line.names)
        if found := line.directive == "include" and _INCLUDED.search(self._raw(line)):
            folder = (self._syntax.path if line.file == MAIN else Path(line.file)).parent
            file = folder / _decoded(found[1])
            names = set(_names(_blanked(file.read_bytes()))) if file.is_file() else set()
        parts = filter(self._is_part, names) if names & self._pasting else ()
        return (names & self._reaching).union(parts)

    def _raw(self, line: _Line) -> bytes:
        return self._syntax.text_of(line.file)[line.span.start : line.span.stop]

    def _is_part(self, name: str) -> bool:
        return any(each.startswith(name) for each in self._tables)


def _skipped_lines(file: str, text: bytes, skipped: Sequence[range]) -> Iterator[_Line]:
    chains: list[set[str]] = []  # What each open conditional tests.
    ranges = iter(sorted(skipped, key=lambda each: each.start))
    current, tested, depth, skipped_depth = next(ranges, None), None, 0, 0
    for found in re.finditer(rb"[^\r\n]+", _blanked(text)):
        while current and found.start() >= current.stop:
            current, tested, skipped_depth = next(ranges, None), None, 0
        if not current:
            return
        line, start = found[0], _DIRECTIVE.match(found[0])
        directive = start[1].decode() if start else ""
        names = _names(line[start.end() if start else 0 :])
        if directive in _CONDITIONALS:
            chains += [set()] * (directive in _OPENS or not chains)
            chains[-1].update(names)
            if tested is None and found.end() > current.start:
                tested = chains[-1]
            del chains[len(chains) - (directive == "endif") :]
            continue
        braces = 0 if directive else line.count(b"{") - line.count(b"}")
        if tested is None:
            depth += braces
        else:
            span = range(*found.span())
            yield _Line(file, span, line, directive, names, tested, depth + skipped_depth == 0)
            skipped_depth += braces


def _blanked(text: bytes) -> bytes:
    return _IGNORED.sub(lambda found: b" " * len(found[0]), text)


def _decoded(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _names(text: bytes) -> list[str]:
    return list(map(_decoded, _NAME.findall(text)))


def _users(bodies: Mapping[str, set[str]]) -> dict[str, set[str]]:
    users = defaultdict(set)
    for name, body in bodies.items():
        for each in body:
            users[each].add(name)
    return users


def _closure(names: set[str], edges: Mapping[str, set[str]]) -> set[str]:
    found, pending = set(names), list(names)
    while pending:
        new = edges.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found
