"""What is known of an integer expression without knowing any input."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from seqct.mitigations.pages.code import start_of
from seqct.mitigations.pages.tree import STEPS, Tree, Variable
from seqct.mitigations.tables.syntax import SIGNED, UNSIGNED, Kind, TypeKind, constant

_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
INT_BYTES = 4
# What to add to a loop's limit to get the end of its range.
_UPWARDS, _DOWNWARDS = {"<": 0, "<=": 1}, {">": 0, ">=": -1}


@dataclass(frozen=True)
class Counter:
    loop: Tree
    start: Tree
    step: int


def counter(use: Tree) -> Counter | None:
    """If `use` is in the body of a `for` that alone changes it, and by a constant."""
    variable = use.variable
    if not variable or not variable.is_private:
        return None
    loop = next((n for n in use.ancestors() if start_of(n, variable) and use in n.body), None)
    return _counter_of(loop, variable) if loop else None


def turns(loop: Tree) -> int | None:
    """The most that it can take, if that is a constant."""
    if loop.condition and loop.condition.kind != Kind.NULL_STMT:
        if constant(loop.condition.cursor) == 0:
            return 1
        step = loop.children[2] if loop.kind == Kind.FOR_STMT else None
        variable = step.children[0].variable if step and step.is_store else None
        counted = _counter_of(loop, variable) if variable and variable.is_private else None
        if counted and (values := values_of(counted)) is not None:
            return max(-((values.start - values.stop) // values.step), 0)
    return None


def _counter_of(loop: Tree, variable: Variable) -> Counter | None:
    stores = [s for s in variable.stores() if s in loop and s not in loop.children[0]]
    start, step = start_of(loop, variable), _step(stores[0]) if stores == [loop.children[2]] else 0
    is_set_once = sum(each in loop.children[0] for each in variable.stores()) <= 1
    return (
        Counter(loop, start, step)
        if start and step and is_set_once and not loop.is_entered
        else None
    )


def bounds(node: Tree, *, by_type: bool) -> tuple[int, int] | None:
    """Its least and greatest value, if it is never negative.

    With `by_type` the width of a type counts as a bound, though no value need come near it.
    """
    if node.type not in (*SIGNED, *UNSIGNED, TypeKind.ENUM):
        return None
    most = _most(node)
    found = _bounds(node, by_type)
    if found and 0 <= found[0] <= found[1] <= most:
        return found
    return (0, most) if by_type and node.type in UNSIGNED else None


def values_of(counted: Counter) -> range | None:
    """Those that the counter takes, if its start and limit are constants."""
    test = counted.loop.children[1]
    ends = _UPWARDS if counted.step > 0 else _DOWNWARDS
    stepped = counted.loop.children[2].children[0].variable
    if test.operator not in ends or test.children[0].variable is not stepped:
        return None
    start, limit = constant(counted.start.cursor), constant(test.children[1].cursor)
    if start is None or limit is None:
        return None
    values = range(start, limit + ends[test.operator], counted.step)
    # The counter must hold the value that ends the loop, and be compared as what it is.
    counter_, bound = test.children
    end = values[-1] + counted.step if values else start
    is_unsigned = counter_.type in UNSIGNED or (bound.type in UNSIGNED and bound.size >= INT_BYTES)
    least = 0 if is_unsigned else -_most(counter_) - 1
    fits = counter_.type in (*SIGNED, *UNSIGNED) and limit >= least
    return values if fits and all(least <= n <= _most(counter_) for n in (start, end)) else None


def divisor(node: Tree) -> int:
    """A number of which it is always a multiple."""
    if (value := constant(node.cursor)) is not None:
        return value
    if counted := counter(node):
        return math.gcd(divisor(counted.start), counted.step)
    if node.operator == "<<" and (count := constant(node.children[1].cursor)) in range(64):
        return divisor(node.children[0]) << (count or 0)
    parts = [divisor(each) for each in node.children] if node.operator in ("*", "+", "-") else [1]
    return math.prod(parts) if node.operator == "*" else math.gcd(*parts)


def _most(node: Tree) -> int:
    if node.type == TypeKind.BOOL:
        return 1
    return (1 << 8 * node.size - (node.type not in UNSIGNED)) - 1


def _step(store: Tree) -> int | None:
    if store.operator in STEPS:
        return 1 if "+" in store.operator else -1
    amount = constant(store.children[1].cursor) if store.operator in ("+=", "-=") else None
    return amount and (amount if store.operator == "+=" else -amount)


def _bounds(node: Tree, by_type: bool) -> tuple[int, int] | None:
    if (value := constant(node.cursor)) is not None:
        return value, value
    if counted := counter(node):
        values = values_of(counted)
        return (min(values[0], values[-1]), max(values[0], values[-1])) if values else None
    if node.kind == Kind.CSTYLE_CAST_EXPR:
        return bounds(node.children[-1], by_type=by_type)
    if node.kind != Kind.BINARY_OPERATOR:
        return None
    left, right = (bounds(each, by_type=by_type) for each in node.children)
    if node.operator == "&" and (left or right):
        return 0, min(each[1] for each in (left, right) if each)
    if node.operator == "%" and right and (left or node.type in UNSIGNED):
        return 0, min(right[1] - 1, (left or right)[1])
    if not left or not right:
        return None
    if node.operator in ("|", "^"):
        return 0, (1 << max(left[1], right[1]).bit_length()) - 1
    is_undefined = (
        right[0] == 0 if node.operator == "/" else node.operator == "<<" and right[1] > 63
    )
    if node.operator not in _MONOTONIC or is_undefined:
        return None
    corners = [_MONOTONIC[node.operator](a, b) for a in left for b in right]
    return min(corners), max(corners)
