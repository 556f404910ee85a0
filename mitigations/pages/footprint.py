"""All the memory that a region can reach, which is what its staging area must hold.

Staged code works on copies. So it may not make a pointer that outlasts it, nor follow one whose
target was not staged.
"""

import re
from dataclasses import dataclass, field

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.constructs import refuse_unlisted
from seqct.mitigations.pages.origins import Origins, may_run_on
from seqct.mitigations.pages.reach import Reaches, is_null, is_written
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.tree import DIVISIONS, VARIABLES, Tree, Variable
from seqct.mitigations.pages.validity import is_within
from seqct.mitigations.tables.syntax import Kind, TypeKind, constant

_PURE = (Kind.BINARY_OPERATOR, Kind.UNARY_OPERATOR, Kind.CSTYLE_CAST_EXPR)
# On copies, these would no longer be seen by other threads, the system or the named variable.
_SHARING_ASSEMBLY = re.compile(rb"lock|xchg|syscall|\bint\b\s*\$|\brip\b|\bgoto\b")


@dataclass
class Staged:
    """A variable, or a window onto memory whose address is known on entering the region."""

    uses: list[Tree]  # All alike.
    size: int
    is_written: bool


@dataclass
class Footprint:
    code: Code
    region: Region
    locals: list[Staged] = field(default_factory=list)
    globals: dict[str, Staged] = field(default_factory=dict)
    pointers: list[Staged] = field(default_factory=list)  # Windows onto what each points to.
    elements: list[Staged] = field(default_factory=list)  # Windows such as `out[i]`.
    checks_bounds: bool = False  # Whether an index could run past the end of a structure.

    def __post_init__(self) -> None:
        self._reaches = Reaches(self.code, self.region)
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
                    self.elements.append(Staged([element], element.size, is_written(element)))
                else:
                    uses.setdefault(node.variable, []).append(node)
        for variable, own in uses.items():
            if own := [n for n in own if not any(n in each.uses[0] for each in self.elements)]:
                self._add(variable, own)
        for node in nodes if self.pointers else ():
            if (
                node.operator in ("==", "!=")
                and all(n.is_pointer or n.is_array for n in node.children)
                and not any(map(is_null, node.children))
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
        refuse_unlisted(self.code, node, is_copied=True)
        if node.kind == Kind.ASM_STMT and _SHARING_ASSEMBLY.search(self.code.spelling(node)):
            self.code.refuse(node, "this assembly cannot work on a staged copy")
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
            if node.is_pointer != (source in operands) and not is_null(source):
                self.code.refuse(node, "staging would change this address")
        if node.kind == Kind.CALL_EXPR and not node.callee:
            self.code.refuse(node, "a call through a pointer cannot be staged")
        is_open = node.kind == Kind.CXX_UNARY_EXPR and constant(node.cursor) is None
        if self._may_overrun(node):
            # A last member of one element stands for more, and a pointer could not be checked.
            is_open = node.size <= node.stride or not node.outer.index
            self.checks_bounds = True
        if node.type == TypeKind.VARIABLEARRAY or is_open:
            self.code.refuse(node, "this array has no fixed size")
        if node.is_volatile and (is_access or is_lasting) and not (node.root and node.root.born):
            self.code.refuse(node, "volatile memory cannot be staged")

    def _may_overrun(self, array: Tree) -> bool:
        if not array.is_array or not may_run_on(array):
            return False
        if (index := array.outer.index) and is_within(index, array.size // array.stride):
            return False
        place = array
        while place.container:
            place = place.container
        pointer = place.pointer
        wholes = Origins(self.code, ()).whole_objects(pointer) if pointer else None
        return not (pointer and wholes and all(each.size == pointer.stride for each in wholes))

    def _add(self, variable: Variable, uses: list[Tree]) -> None:
        first = uses[0]
        if first.is_pointer:
            if self.region.secrecy.is_secret(first):
                self.code.refuse(first, f"a secret decides where '{variable.name}' points")
            is_moved = any(each in self.region.statement for each in variable.stores())
            reach = None if is_moved else self._reaches.of(variable, uses)
            if not reach:
                self.code.refuse(first, f"how much of '{variable.name}' is used is not a constant")
            self.pointers.append(Staged(uses, reach.size, reach.is_written))
            return
        if first.size < 0:
            self.code.refuse(first, f"'{variable.name}' has no fixed size")
        staged = Staged(uses, first.size, any(map(is_written, uses)))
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
        return element if is_fixed and not self._reaches.is_guarded(element) else None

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


def _is_nested(initialisers: list[Tree]) -> bool:
    return all(each.kind == Kind.INIT_LIST_EXPR for each in initialisers)
