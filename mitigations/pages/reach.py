"""How much memory staged code can use through a pointer."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.guards import public_operands
from seqct.mitigations.pages.integers import bounds, counter, values_of
from seqct.mitigations.pages.origins import Origins
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.tree import JUMPS, LOOPS, Tree, Variable
from seqct.mitigations.tables.syntax import Kind, TypeKind, constant

_LIBRARY = ("memcpy", "memmove", "memset", "memcmp")  # Staged code has its own.
_TESTS = ("!x", "==", "!=", "&&", "||")


@dataclass(frozen=True)
class Reach:
    size: int
    is_written: bool = False


@dataclass
class Reaches:
    code: Code
    region: Region
    _reaches: dict[Variable, Reach | None] = field(default_factory=dict)

    def of(self, pointer: Variable, uses: list[Tree]) -> Reach | None:
        return self._reach_of_all(pointer, uses) or self._reach_of_target(uses[0])

    def is_guarded(self, pointer: Tree) -> bool:
        """Whether a public test within staged code could be what keeps an access in range."""
        path = [pointer, *pointer.ancestors()]
        if self.region.statement in path:
            del path[path.index(self.region.statement) + 1 :]
        around = [
            outer for inner, outer in itertools.pairwise(path) if inner is not outer.condition
        ]
        for jump in (each for each in path[-1].walk() if each.kind in JUMPS):
            is_ahead = jump.span.start < pointer.span.start
            if is_ahead or any(each.kind in LOOPS and jump in each for each in path):
                around += itertools.islice(
                    (n for n in jump.ancestors() if n.condition and n in path[-1]), 1
                )
        return any(self._is_public_test(each, pointer) for each in around if each.condition)

    def _is_public_test(self, node: Tree, pointer: Tree) -> bool:
        """Not a loop of constant length, nor a test for null, which the multiplexer makes too."""
        counters = map(counter, node.body.walk()) if node.kind == Kind.FOR_STMT else ()
        if any(each and each.loop is node and values_of(each) for each in counters):
            return False
        assert node.condition
        tests = public_operands(node.condition, self.region.secrecy)
        tested = map(_tested_for_null, tests)
        return not all(
            each.is_pointer and each.variable and each.variable is pointer.variable
            for each in tested
        )

    def _reach_of_all(self, variable: Variable, uses: Iterable[Tree]) -> Reach | None:
        reaches = [self._reach(each) for each in uses]
        if known := [each for each in reaches if each] if all(reaches) else None:
            return Reach(max(each.size for each in known), any(each.is_written for each in known))
        return None if reaches else Reach(0)

    def _reach_of_target(self, pointer: Tree) -> Reach | None:
        """All of what it points to, if that is always of one size."""
        wholes = Origins(self.code, ()).whole_objects(pointer) or ()
        reaches = {Reach(each.size, is_written(each)) for each in wholes}
        return reaches.pop() if len(reaches) == 1 else None

    def _reach_through(self, variable: Variable | None) -> Reach | None:
        if variable and variable not in self._reaches:
            self._reaches[variable] = None
            self._reaches[variable] = self._reach_of_all(variable, variable.uses)
        return self._reaches[variable] if variable else None

    def _reach(self, pointer: Tree) -> Reach | None:
        """How far beyond it its value is used."""
        outer = pointer.outer
        if (
            outer.operator in _TESTS
            or pointer is outer.condition
            or (outer.type == TypeKind.VOID and not outer.callee)
        ):
            return Reach(0)
        if outer.kind == Kind.MEMBER_REF_EXPR:
            return Reach(pointer.stride, is_written(outer))
        if self.is_guarded(pointer):
            return None
        if outer.kind == Kind.CSTYLE_CAST_EXPR:
            return self._reach(outer)
        if outer.kind == Kind.VAR_DECL:
            return self._reach_through(outer.variable)
        if outer.callee:
            return self._reach_of_call(outer, outer.children.index(pointer) - 1)
        if outer.operator not in ("*x", "+") and outer.kind != Kind.ARRAY_SUBSCRIPT_EXPR:
            return None
        if pointer.stride <= 0:
            return None
        indices = [bounds(each, by_type=False) for each in outer.children if each is not pointer]
        index = indices[0] if indices else (0, 0)
        if outer.operator == "+" or outer.outer.operator == "&x":
            rest = self._reach(outer if outer.operator == "+" else outer.outer)
        else:
            rest = Reach(outer.size, is_written(outer))
        return index and rest and Reach(index[1] * pointer.stride + rest.size, rest.is_written)

    def _reach_of_call(self, call: Tree, position: int) -> Reach | None:
        if callee := self.code.functions.get(call.callee or ""):
            parameters = callee.parameters
            return self._reach_through(parameters[position]) if position < len(parameters) else None
        name = (call.callee or "").removeprefix("__builtin_")
        size = bounds(call.children[-1], by_type=False) if name in _LIBRARY else None
        return size and Reach(size[1], position == 0 and name != "memcmp")


def is_null(node: Tree) -> bool:
    return (
        is_null(node.children[-1])
        if node.kind == Kind.CSTYLE_CAST_EXPR
        else constant(node.cursor) == 0
    )


def _tested_for_null(test: Tree) -> Tree:
    is_comparison = test.operator in ("==", "!=") and is_null(test.children[1])
    return test.children[0] if is_comparison or test.operator == "!x" else test


def is_written(place: Tree) -> bool:
    """Whether it is stored to, or has its address taken in a way that allows that."""
    while place.outer.base is place:
        place = place.outer
    outer = place.outer
    if place.is_stored_to:
        return True
    escapes = place.is_array or outer.operator == "&x" or outer.kind == Kind.ASM_STMT
    return escapes and not place.cursor.type.get_canonical().is_const_qualified()
