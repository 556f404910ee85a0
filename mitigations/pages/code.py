"""The functions and variables of a C file, as trees."""

import functools
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from seqct.harness.support.errors import UsageError
from seqct.mitigations.pages.tree import ARRAYS, CASES, VARIABLES, Tree, Variable
from seqct.mitigations.tables.compiler import Compiler
from seqct.mitigations.tables.syntax import (
    Cursor,
    Kind,
    Syntax,
    TypeKind,
    holds_numbers,
    is_static,
    kind,
    operator,
    span,
)

# Python's own limit could strike inside a callback from clang, which would drop code in silence.
_DEEPEST = 400
_LEAVES = (Kind.INTEGER_LITERAL, Kind.DECL_REF_EXPR)
_SEMICOLON = re.compile(rb"(?:\s|/\*.*?\*/|//[^\n]*)*+;", re.DOTALL)
_ENDS_WITH_A_STATEMENT = (
    Kind.IF_STMT,
    Kind.FOR_STMT,
    Kind.WHILE_STMT,
    Kind.SWITCH_STMT,
    Kind.LABEL_STMT,
    *CASES,
)


class RefusalError(UsageError):
    """One method cannot harden `node`. Another may."""

    def __init__(self, message: str, node: Tree) -> None:
        super().__init__(message)
        self.node = node


class Code:
    """`declarations` are seen ahead of `text`, without moving its lines."""

    def __init__(self, compiler: Compiler, text: bytes, declarations: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            header = Path(folder, "declarations.h")
            header.write_bytes(declarations.encode())
            self.syntax = Syntax(compiler, text, "-include", str(header))
        self.compiler, self.text = compiler, text
        self._variables: dict[object, Variable] = {}
        self._recursive: dict[Tree, bool] = {}
        self.functions = {
            each.spelling: self._tree(each)
            for each in self.syntax.top
            if kind(each) == Kind.FUNCTION_DECL and each.is_definition()
        }
        self.globals = [self._tree(each) for each in self.syntax.top if kind(each) == Kind.VAR_DECL]
        self.calls: dict[str, list[Tree]] = defaultdict(list)
        self.taken_by_address: set[str] = set()
        for node in self.nodes():
            self._link(node)
        self.variables = list(self._variables.values())
        for variable in self.variables:
            _split_between_loops(variable)

    def nodes(self) -> Iterator[Tree]:
        return (node for tree in (*self.globals, *self.functions.values()) for node in tree.walk())

    def refuse(self, node: Tree, reason: str) -> NoReturn:
        raise RefusalError(f"{self.syntax.place(node.cursor)}: {reason}", node)

    def is_internal(self, name: str) -> bool:
        """Whether `calls` has every call of this function."""
        is_static = self.functions[name].cursor.linkage.name == "INTERNAL"
        return is_static and name not in self.taken_by_address and bool(self.calls[name])

    def callees(self, trees: Iterable[Tree]) -> list[Tree]:
        """The functions that they call by name, directly or not."""
        found: dict[Tree, None] = {}
        pending = list(trees)
        while pending:
            for node in pending.pop().walk():
                if (callee := self.functions.get(node.callee or "")) and callee not in found:
                    found[callee] = None
                    pending.append(callee)
        return list(found)

    def is_recursive(self, function: Tree) -> bool:
        if function not in self._recursive:
            self._recursive[function] = function in self.callees([function])
        return self._recursive[function]

    def spelling(self, node: Tree) -> bytes:
        return self.syntax.spelling(node.cursor)

    def operator(self, node: Tree) -> range:
        """Where the token after the first operand is."""
        first, second = node.children[:2]
        return self.syntax.punctuation(range(first.span.stop, second.span.start))[0]

    def end(self, statement: Tree) -> int:
        """Where it ends. clang leaves out the semicolon of most statements."""
        while statement.kind in _ENDS_WITH_A_STATEMENT:
            statement = statement.children[-1]
        if self.text[statement.span.stop - 1] == ord(";") or statement.kind == Kind.COMPOUND_STMT:
            return statement.span.stop
        found = _SEMICOLON.match(self.text, statement.span.stop)
        return found.end() if found else self.refuse(statement, "a directive splits this statement")

    def _tree(self, cursor: Cursor, depth: int = 0) -> Tree:
        if depth > _DEEPEST:
            self.syntax.refuse(cursor, f"this is nested more than {_DEEPEST} deep")
        what, type_ = kind(cursor), cursor.type.get_canonical()
        node = Tree(cursor, what, kind(type_), span(cursor), [], operator(cursor))
        declaration = cursor.referenced if what == Kind.DECL_REF_EXPR else cursor
        if kind(declaration) in VARIABLES:
            node.variable = self._variable(declaration.canonical)
            # clang shows an array parameter with the type that it was written with.
            if node.variable.is_parameter and node.type in ARRAYS:
                node.type = TypeKind.POINTER
            if node.variable.born is None and holds_numbers(type_):
                return node
        if what == Kind.CXX_UNARY_EXPR:  # sizeof does not evaluate its operand.
            return node
        below = (
            [] if what in _LEAVES else [n for n in cursor.get_children() if _is_evaluated(kind(n))]
        )
        if what == Kind.UNEXPOSED_EXPR and len(below) == 4 and below[0].extent == below[1].extent:
            node.operator, below = "?:", [below[0], below[3]]
        node.children = [self._tree(each, depth + 1) for each in below]
        if what in (Kind.PAREN_EXPR, Kind.UNEXPOSED_EXPR) and len(below) == 1:
            (inner,) = node.children
            if what == Kind.PAREN_EXPR or below[0].extent == cursor.extent:
                inner.span = node.span
                return inner
        if what == Kind.FOR_STMT:
            self._add_missing_clauses(node)
        elif what == Kind.CALL_EXPR:
            name = node.children[0]
            if name.kind == Kind.DECL_REF_EXPR and not name.variable:
                node.callee = name.cursor.spelling
        elif node.type in ARRAYS and node.operator not in ("", "*x"):  # Such as `parameter + 1`.
            node.type = TypeKind.POINTER
        return node

    def _variable(self, cursor: Cursor) -> Variable:
        where = cursor.location
        key = (cursor.spelling, where.offset, where.file and where.file.name)
        if key not in self._variables:
            born = None if is_static(cursor) else where.offset
            self._variables[key] = Variable(cursor, cursor.spelling, born)
        return self._variables[key]

    def _add_missing_clauses(self, loop: Tree) -> None:
        """Where a macro hides which are missing, all of them count as the condition."""
        *clauses, body = loop.children
        if len(clauses) == 3:
            return
        ends = self.syntax.semicolons(loop.cursor, body.cursor)
        slots = [Tree(loop.cursor, Kind.NULL_STMT, None, loop.span, []) for _ in range(3)]
        for each in clauses:
            if len(ends) == 2:
                slots[sum(end < each.span.start for end in ends)] = each
            else:
                slots[1].children.append(each)
        loop.children = [*slots, body]

    def _link(self, node: Tree) -> None:
        for child in node.children:
            child.parent = node
        if node.callee:
            self.calls[node.callee].append(node)
        elif node.variable and node.kind in VARIABLES:
            # A definition counts for more than a declaration.
            if not node.variable.declaration or node.cursor.is_definition():
                node.variable.declaration = node
        elif node.variable:
            node.variable.uses.append(node)
        elif node.kind == Kind.DECL_REF_EXPR and not (
            node.outer.callee and node.outer.children[0] is node
        ):
            self.taken_by_address.add(node.cursor.spelling)


def start_of(loop: Tree, variable: Variable) -> Tree | None:
    """The value that the first clause of a `for` gives to `variable`."""
    pending = loop.children[:1] if loop.kind == Kind.FOR_STMT else []
    while pending:
        node = pending.pop()
        if node.operator == "," or node.kind == Kind.DECL_STMT:
            pending += node.children
        elif node.operator == "=" and node.children[0].variable is variable:
            return node.children[1]
        elif node.kind == Kind.VAR_DECL and node.variable is variable and node.children:
            return node.children[-1]
    return None


def _split_between_loops(variable: Variable) -> None:
    """A counter that every loop sets afresh, as in C89, becomes one variable for each loop."""
    uses: dict[Tree, list[Tree]] = defaultdict(list)
    for use in variable.uses if variable.is_private else ():
        loops = [each for each in use.ancestors() if start_of(each, variable)]
        is_set = use.is_stored_to and use.outer.operator == "="
        if (
            not loops
            or loops[-1].declares(variable)
            or (use in loops[-1].children[0] and not is_set)
        ):
            return
        uses[loops[-1]].append(use)
    if not any(loop.is_entered for loop in uses):
        for loop, own in uses.items():
            counter = Variable(
                variable.cursor, variable.name, loop.span.start, own, variable.declaration
            )
            for use in own:
                use.variable = counter


@functools.cache
def _is_evaluated(what: Any) -> bool:
    """False for types, attributes and the like."""
    return what is None or what.is_expression() or what.is_statement() or what in VARIABLES
