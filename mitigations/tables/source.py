"""Finds lookup tables in a C file, and turns every read of one into a call.

Any other use would let the table be read unprotected, so it is refused with its line.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from seqct.harness.support.errors import UsageError
from seqct.mitigations.tables.compiler import Compiler, splice
from seqct.mitigations.tables.configurations import Configurations
from seqct.mitigations.tables.syntax import (
    MAIN,
    SIGNED,
    UNSIGNED,
    Cursor,
    Kind,
    Node,
    Syntax,
    TypeKind,
    constant,
    extent_of,
    is_static,
    kind,
    span,
)

# An alias of a function-like macro takes one round for each level of aliasing.
_EXPANSION_ROUNDS = 8
MOST_BYTES = 2 << 20  # One candidate from each page of 64-bit entries still fits a page.


@dataclass(frozen=True)
class Table:
    name: str
    line: int
    element: str  # A built-in C type, which needs no header.
    element_size: int
    shape: tuple[int, ...]
    values: tuple[int, ...]  # Row by row, as unsigned numbers.
    exported: bool  # Whether other files can still read it directly.
    reads: tuple[int, ...]  # The line of each.
    rows: tuple[int | None, ...]  # For each read of a matrix, its first subscript if a constant.


@dataclass(frozen=True)
class _Read:
    start: int
    brackets: tuple[tuple[range, range], ...]
    line: int
    row: int | None


class Source:
    def __init__(self, compiler: Compiler, text: bytes, names: Sequence[str]) -> None:
        self._compiler, names = compiler, list(dict.fromkeys(names))
        if not names:
            raise UsageError("no table to harden: name one with --table")
        self._parse(text, names)
        if on_stack := [each for each in self._definitions.values() if self._may_be_static(each)]:
            starts = {span(each).start for each in on_stack}
            self._parse(splice(text, [(range(at, at), b"static ") for at in starts]), names)
        objects = compiler.objects(self._syntax.text, names)
        copied = [extent_of(each) for each in self._definitions.values()]
        copied += [(MAIN, each) for each in self._invocations_with_uses()]
        self._tests = Configurations(compiler, self._syntax, names).tests(copied)
        for _ in range(_EXPANSION_ROUNDS):
            if not (invocations := self._invocations_with_uses()):
                break
            self._parse(compiler.expand(self._syntax.text, invocations), names)
        self._errors = list(Configurations(compiler, self._syntax, names).errors())
        self._reads: dict[str, list[_Read]] = {}
        self.tables = [self._table(name, objects) for name in names]
        self._refuse_remaining_uses()

    def rewrite(self, functions: Mapping[str, str]) -> bytes:
        """The file with `T[i][j]` as `functions[T](i * columns + j)`.

        A read whose row is known prefers `functions["T[row]"]`, with the same argument.
        Lines keep their numbers. The original table stays, for `sizeof` and for other files.
        """
        edits: list[tuple[range, bytes]] = []
        for table in self.tables:
            for read in self._reads[table.name]:
                function = functions.get(f"{table.name}[{read.row}]") or functions[table.name]
                # Naming the table keeps it from being reported as unused, and costs no code.
                edits.append((range(read.start, read.start), b"((void)"))
                for depth, (opening, closing) in enumerate(read.brackets):
                    stride = math.prod(table.shape[depth + 1 :])
                    lead = " + " if depth else f", {function}("
                    last = depth == len(table.shape) - 1
                    edits.append((opening, f"{lead}(unsigned long)(".encode()))
                    edits.append((closing, b")))" if last else b") * %d" % stride))
        return splice(self._syntax.text, [*edits, *self._errors]) + self._tests

    def _parse(self, text: bytes, names: Sequence[str]) -> None:
        self._syntax = Syntax(self._compiler, text)
        arrays: dict[str, list[Cursor]] = {name: [] for name in names}
        references: dict[str, list[Node]] = {name: [] for name in names}
        for node in self._syntax.nodes():
            cursor = node.cursor
            if kind(cursor) == Kind.DECL_REF_EXPR and cursor.spelling in references:
                references[cursor.spelling].append(node)
            elif kind(cursor) == Kind.VAR_DECL and cursor.spelling in arrays:
                arrays[cursor.spelling].append(cursor)
        self._definitions = {name: self._definition(name, arrays[name]) for name in names}
        self._uses = {
            name: [use for use in references[name] if use.cursor.referenced.canonical == one]
            for name, one in ((name, each.canonical) for name, each in self._definitions.items())
        }

    def _definition(self, name: str, variables: list[Cursor]) -> Cursor:
        if not variables:
            raise UsageError(f"{self._compiler.path} has no table named '{name}'")
        arrays = [each for each in variables if shape_of(each)[0]]
        defined = [each for each in arrays if _has_initialiser(each)]
        if not defined:
            problem = "has no initialiser here" if arrays else "is not an array of known size"
            self._syntax.refuse((arrays or variables)[0], f"'{name}' {problem}")
        if len(defined) > 1:
            self._syntax.refuse(defined[1], f"a second table is named '{name}': rename one")
        if not 0 < defined[0].type.get_size() <= MOST_BYTES:
            self._syntax.refuse(defined[0], f"'{name}' is empty or has over {MOST_BYTES:,} bytes")
        return defined[0]

    def _may_be_static(self, definition: Cursor) -> bool:
        """Whether it is on the stack, though it holds only constants."""
        is_constant = definition.type.get_canonical().is_const_qualified() and not is_static(
            definition
        )
        references = (n for n in definition.walk_preorder() if kind(n) == Kind.DECL_REF_EXPR)
        return (
            is_constant
            and self._syntax.is_here(definition)
            and all(constant(n) is not None for n in references)
        )

    def _refuse_remaining_uses(self) -> None:
        """A second opinion, since clang can drop code that only gcc understands."""
        functions = {each.name: f"seqct_read_{each.name}" for each in self.tables}
        stubs = (f"{each.element} {functions[each.name]}(unsigned long);" for each in self.tables)
        referrers = self._compiler.referrers(self.rewrite(functions), "".join(stubs) + "\n")
        for name in functions.keys() & referrers.keys():
            self._syntax.refuse(
                self._definitions[name],
                f"'{referrers[name]}' uses '{name}' in a way that cannot be rewritten",
            )

    def _invocations_with_uses(self) -> list[range]:
        uses = [use.cursor for each in self._uses.values() for use in each if _runs(use)]
        offsets = [use.location.offset for use in uses if self._syntax.is_here(use)]
        return [each for each in self._syntax.invocations() if any(at in each for at in offsets)]

    def _table(self, name: str, objects: list[tuple[str, bytes]]) -> Table:
        definition = self._definitions[name]
        shape, element = shape_of(definition)
        exported = definition.linkage.name == "EXTERNAL"
        qualified = definition.type.get_canonical()
        if kind(element) not in SIGNED + UNSIGNED or qualified.is_volatile_qualified():
            self._syntax.refuse(definition, f"'{name}' must hold plain integers of up to 64 bits")
        if not is_static(definition):
            self._syntax.refuse(definition, f"'{name}' is built on the stack: declare it static")
        if exported and not qualified.is_const_qualified():
            self._syntax.refuse(
                definition, f"other files could write to '{name}': declare it const or static"
            )
        found = (self._read(use, len(shape)) for use in self._uses[name] if _runs(use))
        # clang visits some operands twice, such as the first of `a ?: b`.
        reads = self._reads[name] = list(dict.fromkeys(filter(None, found)))
        if not reads:
            self._syntax.refuse(definition, f"'{name}' is never read in this file")
        size = element.get_size()
        contents = {data for each, data in objects if each == name}
        contents = {data for data in contents if len(data) == size * math.prod(shape)}
        if len(contents) != 1:
            self._syntax.refuse(definition, f"gcc does not emit exactly one table named '{name}'")
        (data,) = contents
        return Table(
            name=name,
            line=definition.location.line,
            element=element.spelling.removeprefix("const "),
            element_size=size,
            shape=shape,
            values=tuple(
                int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)
            ),
            exported=exported,
            reads=tuple(read.line for read in reads),
            rows=tuple(read.row if read.row in range(shape[0]) else None for read in reads),
        )

    def _read(self, use: Node, dimensions: int) -> _Read | None:
        """None for a use that only asks for a size."""
        syntax, name = self._syntax, use.cursor.spelling
        node, subscripts = use, []
        for _ in range(dimensions):
            base, node = _enclosing(node)
            if kind(node.cursor) == Kind.CXX_UNARY_EXPR:
                return None
            is_subscript = kind(node.cursor) == Kind.ARRAY_SUBSCRIPT_EXPR
            if not is_subscript or next(node.cursor.get_children()) != base.cursor:
                syntax.refuse(use.cursor, f"'{name}' is used as a pointer: write {name}[index]")
            subscripts.append((span(base.cursor).stop, span(node.cursor).stop))
        if kind(_enclosing(node)[1].cursor) == Kind.CXX_UNARY_EXPR:
            return None
        if not _is_read(node):
            syntax.refuse(use.cursor, f"an element of '{name}' is written or has its address taken")
        if not syntax.is_here(use.cursor):
            syntax.refuse(use.cursor, f"'{name}' is read in a header, which is not rewritten")
        start, brackets = span(node.cursor).start, []
        for extent in subscripts:
            marks = syntax.punctuation(range(*extent))
            ends = [syntax.text[each.start : each.stop] for each in marks[:1] + marks[-1:]]
            if ends != [b"[", b"]"] or marks[-1].stop != extent[1]:
                syntax.refuse(use.cursor, f"a macro hides the brackets of this read of '{name}'")
            brackets.append((marks[0], marks[-1]))
        inner = [range(a.stop, b.start) for (_, a), (b, _) in itertools.pairwise(brackets)]
        if any(map(syntax.punctuation, inner)):
            syntax.refuse(use.cursor, f"write the subscripts of '{name}' side by side")
        first = list(_enclosing(use)[1].cursor.get_children())[1]
        row = constant(first) if dimensions > 1 else None
        return _Read(start, tuple(brackets), use.cursor.location.line, row)


def bytes_for(values: Sequence[int]) -> int:
    """The size of the narrowest unsigned type that holds them."""
    most = max(values)
    return next(size for size in (1, 2, 4, 8) if most < 1 << 8 * size)


def shape_of(variable: Cursor) -> tuple[tuple[int, ...], Cursor]:
    shape, element = [], variable.type.get_canonical()
    while element.kind == TypeKind.CONSTANTARRAY:
        shape.append(element.element_count)
        element = element.element_type.get_canonical()
    return tuple(shape), element


def _has_initialiser(variable: Cursor) -> bool:
    kinds = (Kind.INIT_LIST_EXPR, Kind.STRING_LITERAL)
    return any(kind(each) in kinds for each in variable.get_children())


def _runs(use: Node) -> bool:
    """False for a value that the compiler computes. An address may always be kept for later."""
    is_constant = any(
        kind(each.cursor) == Kind.VAR_DECL and is_static(each.cursor) for each in use.ancestors()
    )
    node = use
    for _ in shape_of(use.cursor.referenced.get_definition() or use.cursor.referenced)[0]:
        node = _enclosing(node)[1]
        if kind(node.cursor) != Kind.ARRAY_SUBSCRIPT_EXPR:
            return True
    return not (is_constant and _is_read(node))


def is_only_read(use: Node) -> bool:
    """Whether this use of a variable only takes a value or a size from it."""
    while kind((outer := _enclosing(use)[1]).cursor) == Kind.MEMBER_REF_EXPR or (
        kind(outer.cursor) == Kind.ARRAY_SUBSCRIPT_EXPR and shape_of(use.cursor)[0]
    ):
        use = outer
    return kind(outer.cursor) == Kind.CXX_UNARY_EXPR or (
        _is_read(use) and not shape_of(use.cursor)[0]
    )


def _is_read(element: Node) -> bool:
    """Only a read has an implicit conversion, from the element to its value."""
    outer = next(each for each in element.ancestors() if kind(each.cursor) != Kind.PAREN_EXPR)
    return kind(outer.cursor) == Kind.UNEXPOSED_EXPR and len(list(outer.cursor.get_children())) == 1


def _enclosing(node: Node) -> tuple[Node, Node]:
    """`node` with its parentheses and implicit conversions, and the construct around that."""
    for parent in node.ancestors():
        is_implicit = kind(parent.cursor) == Kind.UNEXPOSED_EXPR
        is_implicit = is_implicit and parent.cursor.extent == node.cursor.extent
        if not is_implicit and kind(parent.cursor) != Kind.PAREN_EXPR:
            return node, parent
        node = parent
    return node, node
