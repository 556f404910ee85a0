"""A C file as clang parses it. Offsets count bytes, so no encoding is assumed."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from clang import cindex  # type: ignore[import-untyped]

from seqct.harness.errors import UsageError
from seqct.mitigations.tables.compiler import builtin_headers

Cursor = Any
Kind = cindex.CursorKind
TypeKind = cindex.TypeKind
StorageClass = cindex.StorageClass

# A name of its own, because clang's bindings can only pass file names that are UTF-8.
_MAIN = "seqct-input.c"
# clang refuses these by default, and gcc 12 accepts them.
_LENIENT = ("-Wno-everything", "-ferror-limit=0", "-fbracket-depth=2048")
# gcc's headers define these, and clang would reject that because it has them built in.
_INTRINSICS = ("lfence", "mfence", "sfence", "clflush", "pause", "getcsr", "setcsr", "prefetch")
_RENAMED = tuple(
    f"-D{each}=seqct{each}" for each in ("__rdtsc", *(f"_mm_{n}" for n in _INTRINSICS))
)


class _Ranges(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("ranges", ctypes.POINTER(cindex.SourceRange)))


@dataclass(frozen=True)
class Node:
    cursor: Cursor
    parent: "Node | None"

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def span(item: Cursor) -> range:
    return range(item.extent.start.offset, item.extent.end.offset)


def kind(cursor: Cursor) -> Any:
    """None for the few kinds that the library has and its bindings lack."""
    try:
        return cursor.kind
    except ValueError:
        return None


class Syntax:
    def __init__(self, path: Path, text: bytes, flags: Sequence[str]) -> None:
        self.path, self.text = path, text
        arguments = ["-iquote", str(path.parent), *flags, "-isystem", builtin_headers(), *_LENIENT]
        try:
            self._unit = cindex.Index.create().parse(
                _MAIN,
                [os.fsencode(each) for each in (*arguments, *_RENAMED)],
                [(_MAIN, text)],
                cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
            )
        except cindex.TranslationUnitLoadError:
            raise UsageError(f"clang cannot read {path} with '{' '.join(flags)}'") from None
        for each in self._unit.diagnostics:
            # gcc's own headers name built-ins that clang lacks. A fatal error ends the parse.
            tolerated = each.severity < each.Fatal and each.location.is_in_system_header
            if each.severity >= each.Error and not tolerated:
                self.refuse(each, each.spelling)
        self._top = [
            each
            for each in self._unit.cursor.get_children()
            if not each.location.is_in_system_header
        ]

    def refuse(self, item: Cursor, reason: str) -> NoReturn:
        file = item.location.file
        name = self.path if not file or self.is_here(item) else file.name
        raise UsageError(f"{name}:{item.location.line}: {reason}")

    def is_here(self, item: Cursor) -> bool:
        """Whether it is in the file itself, rather than in one that it includes."""
        return bool(item.location.file) and item.location.file.name == _MAIN

    def nodes(self) -> Iterator[Node]:
        """Everything outside system headers, in the order of the text."""
        stack = [Node(each, None) for each in reversed(self._top)]
        while stack:
            yield (node := stack.pop())
            stack += [Node(each, node) for each in reversed(list(node.cursor.get_children()))]

    def invocations(self) -> list[range]:
        """The outermost macro invocations of the file itself."""
        outermost: list[range] = []
        macros = (each for each in self._top if kind(each) == Kind.MACRO_INSTANTIATION)
        for extent in sorted(map(span, filter(self.is_here, macros)), key=lambda at: at.start):
            if not outermost or extent.start >= outermost[-1].stop:
                outermost.append(extent)
        return outermost

    def macros(self) -> Iterator[tuple[str, set[str]]]:
        """Each macro of the user's, with the identifiers in its definition."""
        for each in self._top:
            if kind(each) == Kind.MACRO_DEFINITION and each.location.file:
                yield each.spelling, {token.spelling for token in _identifiers(each.get_tokens())}

    def skipped_identifiers(self) -> Iterator[Cursor]:
        """Those in the branches of conditionals that were not taken, apart from `#if 0`."""
        query = cindex.conf.lib.clang_getSkippedRanges
        query.argtypes, query.restype = (
            (cindex.TranslationUnit, cindex.File),
            ctypes.POINTER(_Ranges),
        )
        found = query(self._unit, self._unit.get_file(_MAIN)).contents
        for extent in found.ranges[: found.count]:
            skipped = self.text[extent.start.offset : extent.end.offset]
            is_dead = skipped.splitlines()[0].split() == [b"#if", b"0"] and b"#elif" not in skipped
            if not is_dead:
                yield from _identifiers(self._unit.get_tokens(extent=extent))

    def punctuation(self, extent: range) -> list[range]:
        """Where the punctuators are in a part of the file itself."""
        tokens = self._unit.get_tokens(
            extent=self._unit.get_extent(_MAIN, (extent.start, extent.stop))
        )
        found = (span(each) for each in tokens if each.kind == cindex.TokenKind.PUNCTUATION)
        return [each for each in found if each.start in extent]


def _identifiers(tokens: Iterator[Cursor]) -> Iterator[Cursor]:
    return (each for each in tokens if each.kind == cindex.TokenKind.IDENTIFIER)
