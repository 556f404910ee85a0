"""Whether code stays safe when a jump no longer skips it."""

from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import CASES, JUMPS, Tree
from seqct.mitigations.tables.syntax import Kind

_ORDERS = ("<", ">", "<=", ">=", "!=")


def is_guard(jump: Tree, secrecy: Secrecy) -> bool:
    """Whether a public test alone may make it certain, as in `if (!p) return;`."""
    assert jump.target
    for node in (jump, *jump.ancestors()):
        outer = node.outer
        if not _always_jumps(node) or node is jump.target:
            return False
        chooser = outer.outer if outer.kind == Kind.COMPOUND_STMT else outer
        is_case = chooser.kind == Kind.SWITCH_STMT
        if (is_case or outer.kind == Kind.IF_STMT) and not secrecy.is_branch(chooser):
            return True
    return False


def ends(loop: Tree) -> bool:
    """Whether its condition tests a variable that it steps on every turn."""
    condition = loop.condition
    assert condition
    steps = [condition, *loop.children[2:3]] if loop.kind == Kind.FOR_STMT else [condition]
    body = loop.body.children if loop.body.kind == Kind.COMPOUND_STMT else [loop.body]
    steps += [each for each in body if each.is_store]
    stores = (each for step in steps for each in step.walk() if each.is_store)
    stepped = {each.children[0].variable for each in stores} - {None}
    sides = condition.children if condition.operator in _ORDERS else [condition]
    counters = (
        side.children[0] if side.is_store or side.operator in ("+", "-") else side for side in sides
    )
    return any(each.variable in stepped for each in counters)


def _always_jumps(statement: Tree) -> bool:
    if statement.kind == Kind.IF_STMT:
        return len(statement.children) == 3 and all(map(_always_jumps, statement.children[1:]))
    if statement.kind in (Kind.COMPOUND_STMT, *CASES):
        return any(map(_always_jumps, statement.children))
    return statement.kind in JUMPS
