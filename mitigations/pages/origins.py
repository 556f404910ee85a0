"""Where values come from, in the few cases that can be told for certain."""

from collections.abc import Callable, Collection, Sequence

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.integers import counter
from seqct.mitigations.pages.tree import Tree, Variable, is_named
from seqct.mitigations.tables.syntax import Kind, TypeKind, constant

_OPERATORS = (Kind.BINARY_OPERATOR, Kind.CONDITIONAL_OPERATOR, Kind.CSTYLE_CAST_EXPR)
_DEPTH = 4


class Origins:
    """`public` names variables and members that are never secret."""

    def __init__(self, code: Code, public: Sequence[str]) -> None:
        self._code, self._public = code, set(public)
        self._known: dict[tuple[object, ...], bool] = {}

    def is_fixed(self, node: Tree) -> bool:
        """Whether it has no effect, and is public whichever inputs are secret."""
        if node.is_store or node.kind == Kind.CALL_EXPR:
            return False
        if not node.children and constant(node.cursor) is not None:
            return True
        if node.declaration and is_named(node.declaration, self._public):
            return not any(each.is_store or each.kind == Kind.CALL_EXPR for each in node.walk())
        if counted := counter(node):
            return self._holds(node, [counted.start], self.is_fixed)
        if node.variable:
            has_constants = node.variable.is_constant and node.variable.cursor.get_definition()
            values = None if node.variable.stores() else self.values(node.variable)
            return bool(has_constants) or self._holds(node, values, self.is_fixed)
        is_pure = node.base or node.kind in _OPERATORS or node.operator in ("+x", "-x", "~x", "!x")
        return bool(is_pure) and all(map(self.is_fixed, node.children))

    def points_into(self, node: Tree, arrays: Collection[str]) -> bool:
        """Whether this pointer or array can only be a part of one of the named arrays."""

        def test(each: Tree) -> bool:
            return self.points_into(each, arrays)

        if node.root and node.is_array:
            return _is_one_of(node.root, arrays)
        if node.root:
            return self._holds(node, self.values(node.root), test)
        if node.operator == "&x":
            return _is_one_of(node.children[0].root, arrays)
        if node.kind == Kind.INIT_LIST_EXPR:
            return all(map(test, node.children))
        parts = [each for each in node.children if each.is_pointer or each.is_array]
        is_derived = node.is_array or node.kind in _OPERATORS
        return is_derived and bool(parts) and all(map(test, parts))

    def whole_objects(self, pointer: Tree, seen: tuple[Variable, ...] = ()) -> list[Tree] | None:
        """The variables and members at whose start it can point, if it can point nowhere else."""
        if pointer.operator == "&x" or pointer.is_array:
            whole = pointer if pointer.is_array else pointer.children[0]
            # The address of an element leads on to its neighbours.
            return (
                [whole]
                if whole.declaration
                and whole.size > 0
                and not (whole.is_array and may_run_on(whole))
                else None
            )
        variable = pointer.variable
        if not variable or variable in seen or len(seen) > _DEPTH or variable.stores():
            return None
        found = [self.whole_objects(n, (*seen, variable)) for n in self.values(variable) or ()]
        return [whole for each in found for whole in each or ()] if all(found) else None

    def _holds(self, use: Tree, values: list[Tree] | None, test: Callable[[Tree], bool]) -> bool:
        assert use.root
        key = (use.root, *(values or ()))
        if key not in self._known:
            self._known[key] = False  # For a value that depends on itself.
            self._known[key] = bool(values) and all(map(test, values or ()))
        return self._known[key]

    def values(self, variable: Variable) -> list[Tree] | None:
        """All that is ever assigned to it, if that is known."""
        declaration = variable.declaration
        if not declaration or not (variable.is_private or variable.is_constant):
            return None
        if (
            declaration.is_array or declaration.type == TypeKind.RECORD
        ) and not variable.is_constant:
            return None
        stores = variable.stores()
        if any(each.kind == Kind.ASM_STMT for each in stores):
            return None
        values = [each.children[1] for each in stores if each.operator == "="]
        if not variable.is_parameter:
            return values + declaration.children[-1:]
        function = declaration.outer
        if function.kind != Kind.FUNCTION_DECL or not self._code.is_internal(
            function.cursor.spelling
        ):
            return None
        position = function.parameters.index(variable) + 1
        calls = self._code.calls[function.cursor.spelling]
        return values + [each for call in calls for each in call.children[position : position + 1]]


def may_run_on(array: Tree) -> bool:
    """Whether it ends a structure that a pointer leads to. Its length often stands for more."""
    place = array
    while place.kind == Kind.MEMBER_REF_EXPR:
        record = place.declaration.semantic_parent
        if (
            record.kind != Kind.UNION_DECL
            and list(record.type.get_fields())[-1] != place.declaration
        ):
            return False
        if not place.container:
            return True
        place = place.container
    return place is not array and place.type == TypeKind.RECORD and bool(place.pointer)


def _is_one_of(variable: Variable | None, arrays: Collection[str]) -> bool:
    declaration = variable.declaration if variable and variable.name in arrays else None
    return bool(declaration and declaration.is_array)
