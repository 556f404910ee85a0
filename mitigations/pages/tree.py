"""The functions of a C file as plain trees, which are far quicker to revisit than clang's."""

import ctypes
import functools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from clang import cindex  # type: ignore[import-untyped]

from seqct.mitigations.tables.syntax import Cursor, Kind, Syntax, TypeKind, kind, span

ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY)
VARIABLES = (Kind.VAR_DECL, Kind.PARM_DECL)
LOOPS = (Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT)
_UNARY = ("", "x++", "x--", "++x", "--x", "&", "*", "+", "-", "~", "!")  # CXUnaryOperatorKind.


@dataclass(eq=False)
class Tree:
    """Parentheses and implicit conversions are left out, but `span` includes them."""

    cursor: Cursor
    kind: Any
    type: Any  # The kind of its type before any conversion.
    span: range
    children: list["Tree"]
    operator: str = ""
    variable: Cursor = None  # The one that it declares or names.

    def walk(self) -> Iterator["Tree"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    @property
    def callee(self) -> str | None:
        """The function that it calls by name."""
        if self.kind != Kind.CALL_EXPR:
            return None
        name = self.children[0]
        return (
            name.cursor.spelling if name.kind == Kind.DECL_REF_EXPR and not name.variable else None
        )

    @property
    def is_store(self) -> bool:
        is_step = self.kind == Kind.UNARY_OPERATOR and "x" in self.operator
        return is_step or self.operator == "=" or self.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR

    @property
    def condition(self) -> "Tree | None":
        """What decides which of its other children run. Every clause of a `for` is a child."""
        if self.kind in (Kind.FOR_STMT, Kind.DO_STMT):
            return self.children[1]
        chooses = (Kind.IF_STMT, Kind.WHILE_STMT, Kind.SWITCH_STMT, Kind.CONDITIONAL_OPERATOR)
        is_logical = self.kind == Kind.BINARY_OPERATOR and self.operator in ("&&", "||")
        return (
            self.children[0]
            if self.kind in chooses or is_logical or self.operator == "?:"
            else None
        )

    @property
    def root(self) -> Cursor:
        """The variable that it is, or is a part of. None if it is reached through a pointer."""
        if self.kind in (Kind.MEMBER_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR) and self.children:
            base = self.children[0]
            is_whole = base.type in (*ARRAYS, TypeKind.RECORD) and not base.is_pointer
            return base.root if is_whole else None
        return self.variable

    @property
    def is_pointer(self) -> bool:
        """clang shows an array parameter with the type that it was written with."""
        is_parameter = self.variable and kind(self.variable) == Kind.PARM_DECL
        return bool(self.type == TypeKind.POINTER or (is_parameter and self.type in ARRAYS))

    def declares(self, variable: Cursor) -> bool:
        """Whether `variable` lives only while this runs."""
        is_automatic = variable.storage_class.name in ("NONE", "AUTO", "REGISTER")
        is_local = kind(variable.semantic_parent) == Kind.FUNCTION_DECL
        return bool(is_automatic and is_local and variable.location.offset in self.span)


class Code:
    """`declarations` are seen ahead of `text`, without moving its lines."""

    def __init__(self, path: Path, text: bytes, flags: Sequence[str], declarations: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            header = Path(folder, "declarations.h")
            header.write_bytes(declarations.encode())
            self.syntax = Syntax(path, text, [*flags, "-include", str(header)])
        self.text = text
        unit = next(self.syntax.nodes()).cursor.translation_unit
        top = [each for each in unit.cursor.get_children() if not each.location.is_in_system_header]
        self.functions = {
            each.spelling: self._tree(each)
            for each in top
            if kind(each) == Kind.FUNCTION_DECL and each.is_definition()
        }
        self.globals = [self._tree(each) for each in top if kind(each) == Kind.VAR_DECL]

    def refuse(self, node: Tree, reason: str) -> NoReturn:
        self.syntax.refuse(node.cursor, reason)

    def calls_to(self, name: str) -> list[Tree]:
        nodes = (node for function in self.functions.values() for node in function.walk())
        return [each for each in nodes if each.callee == name]

    def reached_from(self, functions: Iterable[Tree]) -> set[Tree]:
        """Those functions, and all that they call by name."""
        found, pending = set(), list(functions)
        while pending:
            if (function := pending.pop()) not in found:
                found.add(function)
                pending += filter(
                    None, (self.functions.get(n.callee or "") for n in function.walk())
                )
        return found

    def operator(self, node: Tree) -> range:
        """Where the token after the first operand is."""
        first, second = node.children[:2]
        return self.syntax.punctuation(range(first.span.stop, second.span.start))[0]

    def _tree(self, cursor: Cursor) -> Tree:
        what, type_ = kind(cursor), cursor.type.get_canonical()
        node = Tree(cursor, what, _type_kind(type_), span(cursor), [])
        if what in VARIABLES:
            node.variable = cursor.canonical
            if _is_constant_table(cursor, type_):
                return node
        elif what == Kind.DECL_REF_EXPR and kind(cursor.referenced) in VARIABLES:
            node.variable = cursor.referenced.canonical
        elif what == Kind.CXX_UNARY_EXPR:  # sizeof does not evaluate its operand.
            return node
        elif what == Kind.UNARY_OPERATOR:
            number = _native("clang_getCursorUnaryOperatorKind")(cursor)
            node.operator = _UNARY[number] if number < len(_UNARY) else "+"
        elif what in (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR):
            node.operator = _binary_operator(_native("clang_getCursorBinaryOperatorKind")(cursor))
        below = [each for each in cursor.get_children() if _is_evaluated(kind(each))]
        if what == Kind.UNEXPOSED_EXPR and len(below) == 4 and below[0].extent == below[1].extent:
            node.operator, below = "?:", [below[0], below[3]]
        node.children = [self._tree(each) for each in below]
        if what == Kind.FOR_STMT:
            self._add_missing_clauses(node)
        if what in (Kind.PAREN_EXPR, Kind.UNEXPOSED_EXPR) and len(below) == 1:
            (inner,) = node.children
            if what == Kind.PAREN_EXPR or below[0].extent == cursor.extent:
                inner.span = node.span
                return inner
        return node

    def _add_missing_clauses(self, loop: Tree) -> None:
        """Where a macro hides which are missing, all of them count as the condition."""
        *clauses, body = loop.children
        if len(clauses) == 3:
            return
        marks = self.syntax.punctuation(range(loop.span.start, body.span.start))
        ends = [each.start for each in marks if self.text[each.start : each.stop] == b";"]
        slots = [Tree(loop.cursor, Kind.NULL_STMT, None, loop.span, []) for _ in range(3)]
        is_plain = len(ends) == 2 and self.text.startswith(b"for", loop.span.start)
        for each in clauses:
            is_plain_here = is_plain and self.syntax.is_here(loop.cursor)
            slots[
                sum(end < each.span.start for end in ends) if is_plain_here else 1
            ].children.append(each)
        loop.children = [*slots, body]


def _is_evaluated(what: Any) -> bool:
    """False for types, attributes and the like."""
    return what is None or what.is_expression() or what.is_statement() or what in VARIABLES


def _is_constant_table(variable: Cursor, type_: Any) -> bool:
    while type_.kind == TypeKind.CONSTANTARRAY:
        type_ = type_.element_type
    is_static = variable.storage_class.name == "STATIC" or variable.linkage.name == "EXTERNAL"
    return is_static and _type_kind(type_) not in (TypeKind.POINTER, TypeKind.RECORD)


def _type_kind(type_: Any) -> Any:
    try:
        return type_.kind
    except ValueError:
        return None


@functools.cache
def _native(name: str) -> Any:
    """A function of libclang that its Python bindings leave out."""
    function = getattr(cindex.conf.lib, name)
    function.argtypes, function.restype = (cindex.Cursor,), ctypes.c_uint
    return function


def _binary_operator(number: int) -> str:
    """Only those that are treated specially have a name. The numbers are CXBinaryOperatorKind's."""
    return {4: "/", 5: "%", 20: "&&", 21: "||", 22: "=", 24: "/=", 25: "%=", 33: ","}.get(
        number, ""
    )
