"""A C file as clang parses it. Offsets count bytes, so no encoding is assumed."""

import ctypes
import faulthandler
import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from clang import cindex  # type: ignore[import-untyped]

from seqct.harness.support.errors import UsageError
from seqct.mitigations.tables.compiler import OWN_HEADERS, Compiler, builtin_headers

Cursor = Any
Extent = tuple[str, range]  # Of a file.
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
_DIRECTIVE = re.compile(rb"[ \t]*#")
# A name of its own, because clang's bindings can only pass file names that are UTF-8.
MAIN = "seqct-input.c"
# clang refuses these by default, and gcc 12 accepts them.
_LENIENT = ("-Wno-everything", "-ferror-limit=0", "-fbracket-depth=2048")
# gcc's headers define these, and clang would reject that because it has them built in.
_INTRINSICS = ("lfence", "mfence", "sfence", "clflush", "pause", "getcsr", "setcsr", "prefetch")
_RENAMED = tuple(
    f"-D{each}=seqct{each}" for each in ("__rdtsc", *(f"_mm_{n}" for n in _INTRINSICS))
)
_NO_INITIALISERS, _NO_BODY = 6, 17  # In CXPrintingPolicyProperty.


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
    """The bindings' `offset` would also look up the file, which takes most of a tree's time."""
    library, extent = cindex.conf.lib, item.extent
    start, stop = ctypes.c_uint(), ctypes.c_uint()
    library.clang_getInstantiationLocation(extent.start, None, None, None, start)
    library.clang_getInstantiationLocation(extent.end, None, None, None, stop)
    return range(start.value, stop.value)


def extent_of(item: Cursor) -> Extent:
    return item.location.file.name, span(item)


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


def initialiser(variable: Cursor) -> Cursor | None:
    found = _native("Cursor_getVarDeclInitializer", cindex.Cursor, cindex.Cursor)(variable)
    return cindex.Cursor.from_cursor_result(found, None, [variable])


def attributes(declaration: Cursor) -> set[str]:
    """Their names, as clang prints them: free of macros and underscores."""
    if not _native("Cursor_hasAttrs", ctypes.c_uint, cindex.Cursor)(declaration):
        return set()
    policy = _native("getCursorPrintingPolicy", ctypes.c_void_p, cindex.Cursor)(declaration)
    change = _native("PrintingPolicy_setProperty", None, ctypes.c_void_p, *[ctypes.c_uint] * 2)
    for each in (_NO_INITIALISERS, _NO_BODY):
        change(policy, each, 1)
    show = _native("getCursorPrettyPrinted", cindex._CXString, cindex.Cursor, ctypes.c_void_p)
    text = cindex._CXString.from_result(show(declaration, policy))
    _native("PrintingPolicy_dispose", None, ctypes.c_void_p)(policy)
    return {each.strip("_") for each in re.findall(r"(?:__attribute__\(\(|\[\[gnu::)(\w+)", text)}


@functools.cache
def _native(name: str, result: Any, *arguments: Any) -> Any:
    """A function of libclang that its Python bindings leave out."""
    function = getattr(cindex.conf.lib, f"clang_{name}")
    function.argtypes, function.restype = arguments, result
    return function


def crashes_clang(compiler: Compiler, text: bytes) -> bool:
    """It has no limit on the length of a chain of operators, and overflows its stack."""
    index = cindex.Index.create()
    if not (child := os.fork()):
        try:
            faulthandler.disable()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            index.parse(MAIN, [os.fsencode(each) for each in _arguments(compiler)], [(MAIN, text)])
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def _arguments(compiler: Compiler) -> list[str]:
    folders = ["-iquote", str(compiler.path.parent), *compiler.flags, *OWN_HEADERS]
    return [*folders, "-isystem", builtin_headers(), *_LENIENT, *_RENAMED]


class Syntax:
    def __init__(self, compiler: Compiler, text: bytes, *more: str) -> None:
        self.path, self.text = compiler.path, text
        self._texts = {MAIN: text}
        try:
            self._unit = cindex.Index.create().parse(
                MAIN,
                [os.fsencode(each) for each in (*_arguments(compiler), *more)],
                [(MAIN, text)],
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
        return bool(item.location.file) and item.location.file.name == MAIN

    def text_around(self, item: Cursor) -> bytes:
        """Of the file that it is in."""
        return self.text_of(item.location.file.name) if item.location.file else b""

    def spelling(self, item: Cursor) -> bytes:
        return self.text_around(item)[span(item).start : span(item).stop]

    def text_of(self, file: str) -> bytes:
        if file not in self._texts:
            self._texts[file] = Path(file).read_bytes()
        return self._texts[file]

    def nodes(self) -> Iterator[Node]:
        """Everything outside system headers, in order, but for the numbers in static arrays."""
        stack = [Node(each, None) for each in reversed(self.top)]
        while stack:
            yield (node := stack.pop())
            if kind(node.cursor) == Kind.INIT_LIST_EXPR and _is_data(node):
                continue
            stack += [Node(each, node) for each in reversed(list(node.cursor.get_children()))]

    def invocations(self) -> list[range]:
        """The outermost macro invocations of the file itself, outside its directives."""
        outermost: list[range] = []
        macros = (each for each in self.top if kind(each) == Kind.MACRO_INSTANTIATION)
        macros = (each for each in macros if each.spelling != "_Pragma")
        for extent in sorted(map(span, filter(self.is_here, macros)), key=lambda at: at.start):
            line = self.text.rfind(b"\n", 0, extent.start) + 1
            is_directive = _DIRECTIVE.match(self.text, line)
            if not is_directive and (not outermost or extent.start >= outermost[-1].stop):
                outermost.append(extent)
        return outermost

    def macros(self) -> Iterator[tuple[str, set[str]]]:
        """Each macro of the user's, with the identifiers and any ## in its definition."""
        for each in self.top:
            if kind(each) == Kind.MACRO_DEFINITION and each.location.file:
                names = {token.spelling for token in _identifiers(each.get_tokens())}
                yield each.spelling, names.union(["##"] * (b"##" in self.spelling(each)))

    def definition(self, macro: str) -> str | None:
        """The last one that clang has seen, without spaces."""
        found = self._macros.get(macro)
        return found and "".join(each.spelling for each in list(found.get_tokens())[1:])

    @functools.cached_property
    def _macros(self) -> dict[str, Cursor]:
        everything = self._unit.cursor.get_children()
        return {each.spelling: each for each in everything if kind(each) == Kind.MACRO_DEFINITION}

    def skipped(self) -> dict[str, list[range]]:
        """The branches of conditionals that were not taken, in each of the user's files."""
        query = _native("getAllSkippedRanges", ctypes.POINTER(_Ranges), cindex.TranslationUnit)
        found, skipped = query(self._unit).contents, dict[str, list[range]]()
        for each in found.ranges[: found.count]:
            if each.start.file and not each.start.is_in_system_header:
                at = range(each.start.offset, each.end.offset)
                skipped.setdefault(each.start.file.name, []).append(at)
        return skipped

    def skipped_identifiers(self) -> Iterator[Cursor]:
        """Those in the branches of conditionals that were not taken, apart from `#if 0`."""
        for extent in self.skipped().get(MAIN, ()):
            skipped = self.text[extent.start : extent.stop]
            is_dead = skipped.splitlines()[0].split() == [b"#if", b"0"] and b"#elif" not in skipped
            if not is_dead:
                yield from _identifiers(self._tokens(extent))

    def punctuation(self, extent: range) -> list[range]:
        """Where the punctuators are in a part of the file itself."""
        return [span(n) for n in self._tokens(extent) if n.kind == cindex.TokenKind.PUNCTUATION]

    def semicolons(self, loop: Cursor, body: Cursor) -> list[int]:
        """Where those between the clauses of a `for` are, unless a macro hides them."""
        if not self.text_around(loop).startswith(b"for", span(loop).start):
            return []
        where = self._unit.get_extent(loop.location.file.name, (span(loop).start, span(body).start))
        marks = (
            span(n)
            for n in self._unit.get_tokens(extent=where)
            if n.kind == cindex.TokenKind.PUNCTUATION and n.spelling == ";"
        )
        return [each.start for each in marks if each.start < span(body).start]

    def one_line(self, extent: range) -> str:
        """A part of the file itself, without its comments and line breaks."""
        found = (span(n) for n in self._tokens(extent) if n.kind != cindex.TokenKind.COMMENT)
        return b" ".join(self.text[n.start : n.stop] for n in found).decode(
            errors="backslashreplace"
        )

    def _tokens(self, extent: range) -> Iterator[Cursor]:
        where = self._unit.get_extent(MAIN, (extent.start, extent.stop))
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
