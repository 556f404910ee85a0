"""A C file as clang parses it. Offsets count bytes, so no encoding is assumed."""

import ctypes
import functools
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from clang import cindex  # type: ignore[import-untyped]

from seqct.harness.support.errors import UsageError
from seqct.mitigations.tables.compiler import Compiler, builtin_headers

Cursor = Any
Kind = cindex.CursorKind
TypeKind = cindex.TypeKind

SIGNED = tuple(
    getattr(TypeKind, n) for n in ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG")
)
UNSIGNED = tuple(
    getattr(TypeKind, n)
    for n in ("BOOL", "CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG")
)

# In the order of CXUnaryOperatorKind and CXBinaryOperatorKind.
_UNARY = ("x++", "x--", "++x", "--x", "&x", "*x", "+x", "-x", "~x", "!x")
_BINARY = re.split(
    " ",
    ".* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,",
)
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


def kind(item: Cursor) -> Any:
    """Of a cursor or a type. None for the few kinds that the library has and its bindings lack."""
    try:
        return item.kind
    except ValueError:
        return None


def is_static(variable: Cursor) -> bool:
    at_top = kind(variable.semantic_parent) == Kind.TRANSLATION_UNIT
    return bool(at_top or variable.storage_class.name in ("STATIC", "EXTERN"))


def holds_numbers(type_: Any) -> bool:
    while kind(type_) == TypeKind.CONSTANTARRAY:
        type_ = type_.element_type
    return kind(type_) not in (TypeKind.POINTER, TypeKind.RECORD)


def operator(cursor: Cursor) -> str:
    if kind(cursor) == Kind.UNARY_OPERATOR:
        number = _native("getCursorUnaryOperatorKind", ctypes.c_uint, cindex.Cursor)(cursor)
        return _UNARY[number - 1] if number <= len(_UNARY) else "+x"
    if kind(cursor) in (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR):
        number = _native("getCursorBinaryOperatorKind", ctypes.c_uint, cindex.Cursor)(cursor)
        return _BINARY[int(number) - 1]
    return ""


def constant(expression: Cursor) -> int | None:
    """Its value, if that is an integer which the compiler knows."""
    result = _native("Cursor_Evaluate", ctypes.c_void_p, cindex.Cursor)(expression)
    if not result:
        return None
    is_integer = _native("EvalResult_getKind", ctypes.c_int, ctypes.c_void_p)(result) == 1
    value = _native("EvalResult_getAsLongLong", ctypes.c_longlong, ctypes.c_void_p)(result)
    _native("EvalResult_dispose", None, ctypes.c_void_p)(result)
    return value if is_integer else None


@functools.cache
def _native(name: str, result: Any, *arguments: Any) -> Any:
    """A function of libclang that its Python bindings leave out."""
    function = getattr(cindex.conf.lib, f"clang_{name}")
    function.argtypes, function.restype = arguments, result
    return function


def crashes_clang(compiler: Compiler, text: bytes) -> bool:
    """It has no limit on the length of a chain of operators, and overflows its stack."""
    command = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("probe.py")),
        *_arguments(compiler),
    ]
    return subprocess.run(command, input=text, capture_output=True, check=False).returncode < 0


def _arguments(compiler: Compiler) -> list[str]:
    folders = ["-iquote", str(compiler.path.parent), *compiler.flags, "-isystem", builtin_headers()]
    return [*folders, *_LENIENT, *_RENAMED]


class Syntax:
    def __init__(self, compiler: Compiler, text: bytes, *more: str) -> None:
        self.path, self.text = compiler.path, text
        try:
            self._unit = cindex.Index.create().parse(
                _MAIN,
                [os.fsencode(each) for each in (*_arguments(compiler), *more)],
                [(_MAIN, text)],
                cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
            )
        except cindex.TranslationUnitLoadError:
            raise UsageError(
                f"clang cannot read {self.path} with '{' '.join(compiler.flags)}'"
            ) from None
        for each in self._unit.diagnostics:
            # gcc's own headers name built-ins that clang lacks. A fatal error ends the parse.
            tolerated = each.severity < each.Fatal and each.location.is_in_system_header
            if each.severity >= each.Error and not tolerated:
                self.refuse(each, each.spelling)
        self.top = [
            each
            for each in self._unit.cursor.get_children()
            if not each.location.is_in_system_header
        ]

    def refuse(self, item: Cursor, reason: str) -> NoReturn:
        raise UsageError(f"{self.place(item)}: {reason}")

    def place(self, item: Cursor) -> str:
        file = item.location.file
        return f"{self.path if not file or self.is_here(item) else file.name}:{item.location.line}"

    def is_here(self, item: Cursor) -> bool:
        """Whether it is in the file itself, rather than in one that it includes."""
        return bool(item.location.file) and item.location.file.name == _MAIN

    def nodes(self) -> Iterator[Node]:
        """Everything outside system headers, in order, but for the numbers in static arrays."""
        stack = [Node(each, None) for each in reversed(self.top)]
        while stack:
            yield (node := stack.pop())
            if kind(node.cursor) == Kind.INIT_LIST_EXPR and _is_data(node):
                continue
            stack += [Node(each, node) for each in reversed(list(node.cursor.get_children()))]

    def invocations(self) -> list[range]:
        """The outermost macro invocations of the file itself."""
        outermost: list[range] = []
        macros = (each for each in self.top if kind(each) == Kind.MACRO_INSTANTIATION)
        macros = (each for each in macros if each.spelling != "_Pragma")
        for extent in sorted(map(span, filter(self.is_here, macros)), key=lambda at: at.start):
            if not outermost or extent.start >= outermost[-1].stop:
                outermost.append(extent)
        return outermost

    def macros(self) -> Iterator[tuple[str, set[str]]]:
        """Each macro of the user's, with the identifiers in its definition."""
        for each in self.top:
            if kind(each) == Kind.MACRO_DEFINITION and each.location.file:
                yield each.spelling, {token.spelling for token in _identifiers(each.get_tokens())}

    def skipped_identifiers(self) -> Iterator[Cursor]:
        """Those in the branches of conditionals that were not taken, apart from `#if 0`."""
        arguments = (cindex.TranslationUnit, cindex.File)
        query = _native("getSkippedRanges", ctypes.POINTER(_Ranges), *arguments)
        found = query(self._unit, self._unit.get_file(_MAIN)).contents
        for extent in found.ranges[: found.count]:
            skipped = self.text[extent.start.offset : extent.end.offset]
            is_dead = skipped.splitlines()[0].split() == [b"#if", b"0"] and b"#elif" not in skipped
            if not is_dead:
                yield from _identifiers(self._unit.get_tokens(extent=extent))

    def punctuation(self, extent: range) -> list[range]:
        """Where the punctuators are in a part of the file itself."""
        return [span(n) for n in self._tokens(extent) if n.kind == cindex.TokenKind.PUNCTUATION]

    def one_line(self, extent: range) -> str:
        """A part of the file itself, without its comments and line breaks."""
        found = (span(n) for n in self._tokens(extent) if n.kind != cindex.TokenKind.COMMENT)
        return b" ".join(self.text[n.start : n.stop] for n in found).decode(
            errors="backslashreplace"
        )

    def _tokens(self, extent: range) -> Iterator[Cursor]:
        where = self._unit.get_extent(_MAIN, (extent.start, extent.stop))
        return (n for n in self._unit.get_tokens(extent=where) if n.extent.start.offset in extent)


def _is_data(initialiser: Node) -> bool:
    owner = initialiser.parent.cursor if initialiser.parent else initialiser.cursor
    return (
        kind(owner) == Kind.VAR_DECL
        and is_static(owner)
        and holds_numbers(owner.type.get_canonical())
    )


def _identifiers(tokens: Iterator[Cursor]) -> Iterator[Cursor]:
    return (each for each in tokens if each.kind == cindex.TokenKind.IDENTIFIER)
