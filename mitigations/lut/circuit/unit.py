"""The functions and constants of a C file that a circuit is made from."""

from functools import cached_property

from seqct.mitigations.lut.circuit.memory import Object
from seqct.mitigations.lut.circuit.nodes import Node, UnsupportedError
from seqct.mitigations.tables.compiler import Compiler
from seqct.mitigations.tables.source import is_only_read
from seqct.mitigations.tables.syntax import Kind, Syntax, attributes, is_static, kind, span

Clauses = tuple[Node | None, Node | None, Node | None, Node]


class Unit:
    """`used` has the definition of each thing that has been asked for."""

    def __init__(self, compiler: Compiler, syntax: Syntax) -> None:
        self._compiler, self.syntax = compiler, syntax
        self._functions = {
            each.spelling: Node(each)
            for each in syntax.top
            if kind(each) == Kind.FUNCTION_DECL and each.is_definition()
        }
        self._constants: dict[object, Object] = {}
        self.used: dict[object, Node] = {}

    def __contains__(self, function: str) -> bool:
        return function in self._functions

    def definition(self, function: str) -> Node:
        return self._functions[function]

    def function(self, name: str) -> Node:
        if name not in self._functions:
            raise UnsupportedError(f"'{name}' is not defined here")
        function = self._functions[name]
        if function.key not in self.used:
            type_ = function.cursor.type.get_canonical()
            if type_.kind.name == "FUNCTIONPROTO" and type_.is_function_variadic():
                raise UnsupportedError(f"'{name}' is variadic")
            if "weak" in attributes(function.cursor):
                raise UnsupportedError(f"'{name}' is weak, so the linker may replace it")
        return self.used.setdefault(function.key, function)

    def constant(self, declaration: Node) -> Object:
        if declaration.key not in self._constants:
            self._constants[declaration.key] = self._read_constant(declaration)
        return self._constants[declaration.key]

    def clauses(self, loop: Node) -> Clauses:
        """Its start, test, step and body."""
        if loop.kind != Kind.FOR_STMT:
            test, body = loop.children[:: -1 if loop.kind == Kind.DO_STMT else 1]
            return None, test, None, body
        *given, body = loop.children
        slots: list[Node | None] = [*given] if len(given) == 3 else [None] * 3
        if 0 < len(given) < 3:
            ends = self.syntax.semicolons(loop.cursor, body.cursor)
            if len(ends) != 2:
                raise UnsupportedError("write out all three clauses of this loop")
            for each in given:
                slots[sum(end < span(each.cursor).start for end in ends)] = each
        return slots[0], slots[1], slots[2], body

    def _read_constant(self, declaration: Node) -> Object:
        name, cursor = declaration.name, declaration.cursor.get_definition()
        if declaration.kind != Kind.VAR_DECL or not is_static(declaration.cursor):
            raise UnsupportedError(f"a circuit cannot use '{name}' here")
        if not cursor or "weak" in attributes(cursor):
            raise UnsupportedError(f"a pure function cannot use '{name}': it has no fixed value")
        definition = Node(cursor)
        if not definition.is_constant and (
            cursor.linkage.name == "EXTERNAL" or definition.key in self._written
        ):
            raise UnsupportedError(f"a pure function cannot use '{name}', which may change")
        if not definition.type.is_data:
            raise UnsupportedError(f"'{name}' must hold integers alone")
        found = {n for each, n in self._data if each == name and len(n) == definition.type.size}
        if len(found) != 1:
            raise UnsupportedError(f"gcc does not emit exactly one constant named '{name}'")
        self.used[definition.key] = definition
        return Object(name, definition.type.size, found.pop())

    @cached_property
    def _data(self) -> list[tuple[str, bytes]]:
        return self._compiler.objects(self.syntax.text)

    @cached_property
    def _written(self) -> set[object]:
        uses = (each for each in self.syntax.nodes() if kind(each.cursor) == Kind.DECL_REF_EXPR)
        return {Node(each.cursor.referenced).key for each in uses if not is_only_read(each)}
