"""Code that secrets reach, and that the analysis cannot see."""

from collections.abc import Collection

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.obstacles import is_pure_builtin
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import DIVISIONS
from seqct.mitigations.tables.syntax import Kind, TypeKind

_OBLIVIOUS = ("memcpy", "memmove", "memset")  # Given addresses and sizes that are public.
_WIDE = (TypeKind.INT128, TypeKind.UINT128)


def unexamined_callees(code: Code, secrecy: Secrecy, readers: Collection[str]) -> list[str]:
    """Functions of other files that are handed secrets."""
    names = set()
    for node in code.nodes():
        if node.operator in DIVISIONS and node.type in _WIDE and secrecy.is_secret(node):
            names.add("the compiler's 128-bit division")
        name = node.callee or "functions called through pointers"
        is_known = (
            name in code.functions or name in (*readers, *_OBLIVIOUS) or is_pure_builtin(name)
        )
        if (
            node.kind == Kind.CALL_EXPR
            and not is_known
            and any(map(secrecy.holds_secret, node.children[1:]))
        ):
            names.add(name)
    return sorted(names)


def refuse_skipped_secrets(code: Code, secrecy: Secrecy) -> None:
    names = {
        each.variable.name for each in code.nodes() if each.variable and secrecy.holds_secret(each)
    }
    for token in code.syntax.skipped_identifiers():
        if token.spelling in names:
            reason = (
                f"the secret '{token.spelling}' is used in a branch that the preprocessor skips"
            )
            code.syntax.refuse(token, reason)
