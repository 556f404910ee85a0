"""What if-conversion cannot hide, or cannot undo."""

from collections.abc import Collection

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.constructs import refuse_unlisted
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import CASES, GOTOS, Tree
from seqct.mitigations.tables.syntax import Kind, TypeKind

PREDICATED = ("memcpy", "memset")
_PURE_BUILTINS = ("bswap", "clz", "ctz", "expect", "parity", "popcount", "rotate")


def refuse_leaks(code: Code, secrecy: Secrecy, node: Tree) -> None:
    if secrecy.has_secret_address(node):
        code.refuse(node, "a secret decides this address: name its table with --table")
    is_sized = node.kind == Kind.VAR_DECL and node.type == TypeKind.VARIABLEARRAY
    if is_sized and any(map(secrecy.is_secret, node.children)):
        code.refuse(node, "a secret decides the size of this array")
    if node.kind == Kind.INDIRECT_GOTO_STMT and secrecy.is_secret(node.children[0]):
        code.refuse(node, "a secret decides where this jumps")


def refuse_lasting_effects(
    code: Code, node: Tree, extent: Tree, *, is_twin: bool, is_conditional: bool
) -> None:
    """`extent` is its arm. `is_conditional` unless that is only the body of a twin."""
    refuse_unlisted(code, node, is_copied=is_twin)
    if node.is_store and node.children[0].operator == "+x":
        code.refuse(node, "this store under a secret branch must name its target plainly")
    if node.kind == Kind.COMPOUND_LITERAL_EXPR and _may_outlive_its_statement(node):
        code.refuse(node, "under a secret branch, give this literal a name")
    if is_conditional and node.kind in (*GOTOS, Kind.LABEL_STMT):
        code.refuse(node, "this leaves or enters a secret branch: set a variable instead")
    if node.kind in CASES and node.target and node.target not in extent:
        code.refuse(node, "this enters a secret branch")
    if node.kind == Kind.ASM_STMT:
        code.refuse(node, "assembly under a secret branch cannot be undone")
    if node.is_store and node.children[0].is_volatile:
        code.refuse(node, "a volatile store under a secret branch cannot be undone")
    declared = node.variable if is_twin and node.kind == Kind.VAR_DECL else None
    if declared and declared.born is None and not declared.is_constant:
        code.refuse(node, "this function is copied, so move its static variable out")
    if is_conditional and node.callee and node.function in code.callees([node]):
        code.refuse(node, "a secret decides how deep this recursion goes")


def keeps_mappings(code: Code, function: Tree, readers: Collection[str]) -> bool:
    """Whether nothing that it runs, or waits for, can change what memory there is."""
    known = (*code.functions, *readers, *PREDICATED)
    nodes = (n for f in (function, *code.callees([function])) for n in f.walk())
    return not any(
        (n.callee not in known and not is_pure_builtin(n.callee or ""))
        if n.kind == Kind.CALL_EXPR
        else n.kind in (Kind.ASM_STMT, Kind.UNEXPOSED_EXPR)
        or n.type == TypeKind.ATOMIC
        or n.is_volatile
        for n in nodes
    )


def is_pure_builtin(name: str) -> bool:
    return name.startswith(tuple(f"__builtin_{each}" for each in _PURE_BUILTINS))


def _may_outlive_its_statement(literal: Tree) -> bool:
    """The rewritten code has blocks of its own, and a literal ends with the block around it."""
    pointer = literal
    while pointer.outer.container is pointer:
        pointer = pointer.outer
    if pointer.outer.operator == "&x":
        pointer = pointer.outer
    elif not pointer.is_array:
        return False
    is_argument = pointer.outer.callee and not pointer.outer.is_pointer
    return not (is_argument or pointer.outer.kind == Kind.VAR_DECL)
