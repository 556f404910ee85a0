"""Code that keeps its secret branches, because all of it shares one page and its stack another."""

import io
import tempfile
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile

from seqct.harness.errors import UsageError
from seqct.mitigations.pages.tree import Code, Tree
from seqct.mitigations.tables.compiler import gcc
from seqct.mitigations.tables.syntax import Kind

SECTION = ".text.seqct_page"
_UNSIGNED = ("BOOL", "CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "ENUM")
_SIGNED = ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG")
# A jump table, or assembly, would be read from some other page.
_REACHES_OUT = (Kind.SWITCH_STMT, Kind.ASM_STMT, Kind.INDIRECT_GOTO_STMT)
_STACK_BYTES, _BYTES_PER_FRAME, _BYTES_PER_VARIABLE = 3584, 128, 16


def grouped(name: str) -> str:
    return f"seqct_grouped_{name}"


def group_of(code: Code, name: str, callers: tuple[str, ...] = ()) -> list[str] | None:
    """The function and its callees, those first, if they compute on local integers alone."""
    function = code.functions.get(name)
    if not function or name in callers or not code.syntax.is_here(function.cursor):
        return None
    names = {each.children[0] for each in function.walk() if each.callee}
    group: list[str] = []
    for node in function.walk():
        if node not in names and not _is_local(node, function):
            return None
        if node.kind == Kind.CALL_EXPR:
            if not (callees := group_of(code, node.callee or "", (*callers, name))):
                return None
            group += callees
    group = list(dict.fromkeys([*group, name]))
    return group if sum(_frame(code.functions[each]) for each in group) <= _STACK_BYTES else None


def _is_local(node: Tree, function: Tree) -> bool:
    if node.kind in _REACHES_OUT or (node.variable and not function.declares(node.variable)):
        return False
    is_value = node.variable or not node.kind or node.kind.is_expression()
    return not is_value or bool(node.type and node.type.name in (*_SIGNED, *_UNSIGNED, "VOID"))


def _frame(function: Tree) -> int:
    variables = sum(each.kind in (Kind.VAR_DECL, Kind.PARM_DECL) for each in function.walk())
    return _BYTES_PER_FRAME + _BYTES_PER_VARIABLE * variables


def compile_and_confirm(path: Path, text: bytes, flags: Sequence[str]) -> None:
    """Compiles the output, and confirms that the grouped code refers to nothing off its page."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "object.o")
        options = ("-iquote", str(path.parent), "-O2", *flags, "-w", "-c", "-o", str(output))
        gcc(*options, "-x", "c", "-", text=text)
        if ELFFile(io.BytesIO(output.read_bytes())).get_section_by_name(f".rela{SECTION}"):
            raise UsageError(f"{path}: gcc makes the grouped code leave its page: do not optimise")
