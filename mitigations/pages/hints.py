"""Hints to the compiler that rewritten code could not keep."""

import re
from collections.abc import Iterator

from seqct.mitigations.pages.dummies import may_not_end
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import LOOPS, VARIABLES, Tree
from seqct.mitigations.tables.syntax import Kind, kind

_REGISTER = re.compile(rb"\bregister\b")
_LOOP_PRAGMAS = re.compile(
    rb'(?:(?:#[ \t]*pragma[ \t]+|_Pragma\s*\(\s*")'
    rb"(?:GCC[ \t]+(?:unroll|ivdep)|(?:no)?unroll|clang loop)"
    rb'[^"\n]*(?:"\s*\))?\s*)+'
)


def hints(function: Tree, text: bytes, secrecy: Secrecy) -> Iterator[range]:
    """`register` forbids taking an address, and a loop's pragma forbids a brace before the loop."""
    pragmas = {
        n.end(): n.start()
        for n in _LOOP_PRAGMAS.finditer(text, function.span.start, function.span.stop)
    }
    for node in function.walk():
        if node.kind in LOOPS and node.span.start in pragmas and _is_wrapped(node, secrecy):
            yield range(pragmas[node.span.start], node.span.start)
        elif node.kind in VARIABLES and node.cursor.storage_class.name == "REGISTER":
            is_pinned = Kind.ASM_LABEL_ATTR in map(kind, node.cursor.get_children())
            if not is_pinned and (found := _REGISTER.search(text, node.span.start, node.span.stop)):
                yield range(*found.span())


def _is_wrapped(loop: Tree, secrecy: Secrecy) -> bool:
    return secrecy.controls(loop) or may_not_end(loop)
