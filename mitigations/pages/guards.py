"""Dummy code must still obey the public tests that keep it safe, such as `i < n` or `p != 0`."""

from collections.abc import Iterator, Mapping

from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import CASES, JUMPS, Tree
from seqct.mitigations.tables.syntax import Kind

_ORDERS = ("<", ">", "<=", ">=", "!=")


def public_operands(condition: Tree, secrecy: Secrecy) -> Iterator[Tree]:
    """Those of a secret condition that is made of &&, || and !."""
    if not secrecy.is_secret(condition):
        yield condition
    elif condition.operator in ("&&", "||", "!x"):
        for each in condition.children:
            yield from public_operands(each, secrecy)


def possible(condition: Tree, truth: bool, flags: Mapping[Tree, str]) -> str:
    """C for whether some secret gives it that truth. `flags` hold its public operands."""
    if condition in flags:
        return f"{'!!' if truth else '!'}{flags[condition]}"
    if condition.operator == "!x":
        return possible(condition.children[0], not truth, flags)
    if condition.operator not in ("&&", "||"):
        return "1"
    parts = [possible(each, truth, flags) for each in condition.children]
    if (condition.operator == "&&") == truth:
        return " && ".join(each for each in parts if each != "1") or "1"
    return "1" if "1" in parts else f"(({parts[0]}) || ({parts[1]}))"


def guards_of(jump: Tree, secrecy: Secrecy) -> Iterator[Tree]:
    """The statements whose public tests alone may make it certain, as in `if (!p) return;`."""
    for node in (jump, *jump.ancestors()):
        outer = node.outer
        if not _always_jumps(node) or node is jump.target:
            return
        chooser = outer.outer if outer.kind == Kind.COMPOUND_STMT else outer
        if chooser.kind == Kind.SWITCH_STMT and not secrecy.is_branch(chooser):
            yield chooser
        if outer.kind == Kind.IF_STMT:
            condition = outer.children[0]
            flags = dict.fromkeys(public_operands(condition, secrecy), "flag")
            if possible(condition, node is not outer.children[1], flags) != "1":
                yield outer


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
