"""Code that keeps its secret branches, because all of it shares one page and its stack another."""

from collections.abc import Sequence

from seqct.mitigations.pages import copies
from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.constructs import objection
from seqct.mitigations.pages.tree import VARIABLES, Tree
from seqct.mitigations.tables.compiler import Edit
from seqct.mitigations.tables.syntax import SIGNED, UNSIGNED, Kind, TypeKind

SECTION = ".text.seqct_page"
# A jump table, or assembly, would be read from some other page.
_REACHES_OUT = (Kind.SWITCH_STMT, Kind.ASM_STMT, Kind.INDIRECT_GOTO_STMT)
_STACK_BYTES, _BYTES_PER_FRAME, _BYTES_PER_VARIABLE = 3584, 128, 16


def _grouped(name: str) -> str:
    return f"seqct_grouped_{name}"


def group_of(code: Code, function: Tree) -> list[str] | None:
    """The function and its callees, if they compute on local integers alone."""
    group = list(dict.fromkeys([*code.callees([function]), function]))
    if sum(map(_frame, group)) > _STACK_BYTES:
        return None
    for member in group:
        is_local = code.syntax.is_here(member.cursor) and all(
            _is_local(n, member, code) for n in member.walk()
        )
        if not is_local or code.is_recursive(member):
            return None
    return [each.cursor.spelling for each in group]


def _is_local(node: Tree, function: Tree, code: Code) -> bool:
    if node.outer.kind == Kind.CALL_EXPR and node is node.outer.children[0]:
        return node.outer.callee in code.functions
    if objection(code, node, is_copied=True):
        return False
    if node.kind in _REACHES_OUT or (node.variable and not function.declares(node.variable)):
        return False
    is_value = node.variable or not node.kind or node.kind.is_expression()
    return not is_value or node.type in (*SIGNED, *UNSIGNED, TypeKind.ENUM, TypeKind.VOID)


def _frame(function: Tree) -> int:
    variables = sum(each.kind in VARIABLES for each in function.walk())
    return _BYTES_PER_FRAME + _BYTES_PER_VARIABLE * variables


class Grouping:
    """Grouped copies of functions, and the edits that send calls to them."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._copied: set[str] = set()
        self.edits: list[Edit] = []

    def add(self, function: Tree, group: Sequence[str]) -> None:
        for each in group:
            if each not in self._copied:
                self._copied.add(each)
                self._copy(each)
        cursor = function.cursor
        arguments = ", ".join(each.spelling for each in cursor.get_arguments())
        result = "" if cursor.result_type.get_canonical().kind == TypeKind.VOID else "return "
        # The frame must be a function's own, and must outlive the call.
        staged = f"seqct_staged_{cursor.spelling}"
        head = f"__attribute__((noinline)) {copies.header(self._code, function, staged)}"
        body = f"{{ SEQCT_STAGE_STACK(); {result}{_grouped(cursor.spelling)}({arguments}); }} "
        self.edits += [
            (range(function.span.start, function.span.start), f"{head} {body}".encode()),
            (function.body.span, f"{{ {result}{staged}({arguments}); }}".encode()),
        ]

    def _copy(self, name: str) -> None:
        member = self._code.functions[name]
        calls = [(each.children[0].span, each.callee) for each in member.walk() if each.callee]
        edits = [(where, _grouped(callee).encode()) for where, callee in calls]
        self.edits += [
            copies.ahead_of(member, map(self._header, (name, *(callee for _, callee in calls)))),
            copies.copy(self._code, member, self._header(name), edits, [name]),
        ]

    def _header(self, name: str) -> str:
        return (
            f"SEQCT_GROUPED {copies.header(self._code, self._code.functions[name], _grouped(name))}"
        )
