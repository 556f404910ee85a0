"""All the memory that a region can reach, which is what its staging area must hold.

Staged code works on copies. So it may not make a pointer that outlasts it, nor follow one whose
target was not staged.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.guards import public_operands
from seqct.mitigations.pages.integers import bounds, counter, values_of
from seqct.mitigations.pages.origins import Origins
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.tree import DIVISIONS, JUMPS, LOOPS, VARIABLES, Tree, Variable
from seqct.mitigations.tables.syntax import Kind, TypeKind, constant

LIBRARY = ("memcpy", "memmove", "memset", "memcmp")  # Staged code has its own.
_TESTS = ("!x", "==", "!=", "&&", "||")
_PURE = (Kind.BINARY_OPERATOR, Kind.UNARY_OPERATOR, Kind.CSTYLE_CAST_EXPR)


@dataclass
class Staged:
    """A variable, or a window onto memory whose address is known on entering the region."""

    uses: list[Tree]  # All alike.
    size: int
    is_written: bool


@dataclass(frozen=True)
class _Reach:
    size: int
    is_written: bool = False


@dataclass
class Footprint:
    code: Code
    region: Region
    locals: list[Staged] = field(default_factory=list)
    globals: dict[str, Staged] = field(default_factory=dict)
    pointers: list[Staged] = field(default_factory=list)  # Windows onto what each points to.
    elements: list[Staged] = field(default_factory=list)  # Windows such as `out[i]`.
    _reaches: dict[Variable, _Reach | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        callees = self.code.callees(self.region.parts)
        for each in callees:
            if each is self.region.function or self.code.is_recursive(each):
                self.code.refuse(each, "recursion could outgrow the staging area")
        uses: dict[Variable, list[Tree]] = {}
        nodes = [node for tree in (*self.region.parts, *callees) for node in tree.walk()]
        for node in nodes:
            self._refuse_unstageable(node)
            if node.variable and node.kind not in VARIABLES and self._is_outside(node):
                if element := self._element_around(node):
                    self.elements.append(Staged([element], element.size, _is_written(element)))
                else:
                    uses.setdefault(node.variable, []).append(node)
        for variable, own in uses.items():
            if own := [n for n in own if not any(n in each.uses[0] for each in self.elements)]:
                self._add(variable, own)
        for node in nodes if self.pointers else ():
            if (
                node.operator in ("==", "!=")
                and all(n.is_pointer or n.is_array for n in node.children)
                and not any(map(_is_null, node.children))
            ):
                self.code.refuse(node, "staging would change these addresses")

    def _is_outside(self, use: Tree) -> bool:
        variable = use.variable
        assert variable
        if variable.born is None:
            is_ignored = use.outer.kind == Kind.CSTYLE_CAST_EXPR and use.outer.type == TypeKind.VOID
            return not (is_ignored or (variable.is_constant and variable.cursor.get_definition()))
        return use in self.region.statement and not self.region.statement.declares(variable)

    def _refuse_unstageable(self, node: Tree) -> None:
        operands = [each for each in node.children if each.is_pointer or each.is_array]
        is_access = node.kind in (Kind.MEMBER_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR)
        is_access = is_access or node.operator == "*x"
        is_lasting = node.variable and node.variable.born is None
        is_returned = node.kind == Kind.RETURN_STMT and node.target is self.region.function
        if (node.is_pointer and (is_access or is_lasting)) or (
            operands
            and (is_returned or (node.kind == Kind.INIT_LIST_EXPR and not _is_nested(operands)))
        ):
            self.code.refuse(node, "a pointer that is kept in memory cannot be staged")
        if node.operator == "&x" and node.children[0].is_pointer:
            self.code.refuse(node, "a pointer to a pointer cannot be staged")
        if node.kind == Kind.CSTYLE_CAST_EXPR and node.type != TypeKind.VOID:
            source = node.children[-1]
            if node.is_pointer != (source in operands) and not _is_null(source):
                self.code.refuse(node, "staging would change this address")
        if node.kind == Kind.CALL_EXPR and not node.callee:
            self.code.refuse(node, "a call through a pointer cannot be staged")
        if node.type == TypeKind.VARIABLEARRAY or (is_access and node.size < 0):
            self.code.refuse(node, "this array has no fixed size")
        is_volatile = node.cursor.type.get_canonical().is_volatile_qualified()
        if is_volatile and (is_access or is_lasting) and not (node.root and node.root.born):
            self.code.refuse(node, "volatile memory cannot be staged")

    def _add(self, variable: Variable, uses: list[Tree]) -> None:
        first = uses[0]
        if first.is_pointer:
            if self.region.secrecy.is_secret(first):
                self.code.refuse(first, f"a secret decides where '{variable.name}' points")
            is_moved = any(each in self.region.statement for each in variable.stores())
            reach = (
                None
                if is_moved
                else self._reach_of_all(variable, uses) or self._reach_of_target(first)
            )
            if not reach:
                self.code.refuse(first, f"how much of '{variable.name}' is used is not a constant")
            self.pointers.append(Staged(uses, reach.size, reach.is_written))
            return
        if first.size < 0:
            self.code.refuse(first, f"'{variable.name}' has no fixed size")
        staged = Staged(uses, first.size, any(map(_is_written, uses)))
        declaration = variable.declaration
        if any(each.variable is variable for each in self.code.globals):
            self.globals[variable.name] = staged
        elif (
            declaration
            and declaration in self.region.function
            and declaration not in self.region.statement
        ):
            self.locals.append(staged)
        else:
            self.code.refuse(first, f"move '{variable.name}' out of its function")

    def _element_around(self, use: Tree) -> Tree | None:
        """The `use[index]` around it, if that is one known element throughout the region."""
        element = use.outer
        if element.kind != Kind.ARRAY_SUBSCRIPT_EXPR or element.children[0] is not use:
            return None
        if (
            element not in self.region.statement
            or element.outer.operator == "&x"
            or element.is_array
        ):
            return None
        parts = element.children[0 if use.is_pointer else 1 :]
        is_fixed = all(self._is_invariant(each) for each in parts)
        return element if is_fixed and not self._is_guarded(use) else None

    def _is_invariant(self, node: Tree) -> bool:
        if self.region.secrecy.is_secret(node) or node.is_store or node.condition:
            return False
        if variable := node.variable:
            is_stored = any(each in self.region.statement for each in variable.stores())
            return variable.is_private and self._is_outside(node) and not is_stored
        if node.operator in DIVISIONS and not constant(node.children[1].cursor):
            return False
        if node.kind in _PURE and node.operator not in ("*x", "&x"):
            return all(map(self._is_invariant, node.children))
        return not node.children and constant(node.cursor) is not None

    def _is_guarded(self, pointer: Tree) -> bool:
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

    def _reach_of_all(self, variable: Variable, uses: Iterable[Tree]) -> _Reach | None:
        reaches = [self._reach(each) for each in uses]
        if known := [each for each in reaches if each] if all(reaches) else None:
            return _Reach(max(each.size for each in known), any(each.is_written for each in known))
        if not reaches:
            return _Reach(0)
        # The size that a parameter is declared with is taken as a promise.
        declared = variable.cursor.type.get_canonical()
        if declared.kind == TypeKind.CONSTANTARRAY and declared.element_count > 1:
            return _Reach(declared.get_size(), not declared.is_const_qualified())
        return None

    def _reach_of_target(self, pointer: Tree) -> _Reach | None:
        """All of what it points to, if that is always of one size."""
        wholes = Origins(self.code, ()).whole_objects(pointer) or ()
        reaches = {_Reach(each.size, _is_written(each)) for each in wholes}
        return reaches.pop() if len(reaches) == 1 else None

    def _reach_through(self, variable: Variable | None) -> _Reach | None:
        if variable and variable not in self._reaches:
            self._reaches[variable] = None
            self._reaches[variable] = self._reach_of_all(variable, variable.uses)
        return self._reaches[variable] if variable else None

    def _reach(self, pointer: Tree) -> _Reach | None:
        """How far beyond it its value is used."""
        outer = pointer.outer
        if (
            outer.operator in _TESTS
            or pointer is outer.condition
            or (outer.type == TypeKind.VOID and not outer.callee)
        ):
            return _Reach(0)
        if outer.kind == Kind.MEMBER_REF_EXPR:
            return _Reach(_stride(pointer), _is_written(outer))
        if self._is_guarded(pointer):
            return None
        if outer.kind == Kind.CSTYLE_CAST_EXPR:
            return self._reach(outer)
        if outer.kind == Kind.VAR_DECL:
            return self._reach_through(outer.variable)
        if outer.callee:
            return self._reach_of_call(outer, outer.children.index(pointer) - 1)
        if outer.operator not in ("*x", "+") and outer.kind != Kind.ARRAY_SUBSCRIPT_EXPR:
            return None
        indices = [bounds(each, by_type=False) for each in outer.children if each is not pointer]
        index = indices[0] if indices else (0, 0)
        if outer.operator == "+" or outer.outer.operator == "&x":
            rest = self._reach(outer if outer.operator == "+" else outer.outer)
        else:
            rest = _Reach(outer.size, _is_written(outer))
        return index and rest and _Reach(index[1] * _stride(pointer) + rest.size, rest.is_written)

    def _reach_of_call(self, call: Tree, position: int) -> _Reach | None:
        if callee := self.code.functions.get(call.callee or ""):
            parameters = callee.parameters
            return self._reach_through(parameters[position]) if position < len(parameters) else None
        name = (call.callee or "").removeprefix("__builtin_")
        size = bounds(call.children[-1], by_type=False) if name in LIBRARY else None
        return size and _Reach(size[1], position == 0 and name != "memcmp")


def _stride(pointer: Tree) -> int:
    type_ = pointer.cursor.type.get_canonical()
    target = type_.get_pointee() if type_.kind == TypeKind.POINTER else type_.element_type
    return max(int(target.get_size()), 1)


def _is_null(node: Tree) -> bool:
    return (
        _is_null(node.children[-1])
        if node.kind == Kind.CSTYLE_CAST_EXPR
        else constant(node.cursor) == 0
    )


def _tested_for_null(test: Tree) -> Tree:
    is_comparison = test.operator in ("==", "!=") and _is_null(test.children[1])
    return test.children[0] if is_comparison or test.operator == "!x" else test


def _is_nested(initialisers: list[Tree]) -> bool:
    return all(each.kind == Kind.INIT_LIST_EXPR for each in initialisers)


def _is_written(place: Tree) -> bool:
    """Whether it is stored to, or has its address taken in a way that allows that."""
    while place.outer.base is place:
        place = place.outer
    outer = place.outer
    if place.is_stored_to:
        return True
    escapes = place.is_array or outer.operator == "&x" or outer.kind == Kind.ASM_STMT
    return escapes and not place.cursor.type.get_canonical().is_const_qualified()
