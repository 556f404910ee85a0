"""`harden pages`: makes a C file's sequence of code and data pages independent of its secrets."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.errors import UsageError
from seqct.harness.options import StrPath, read_file
from seqct.mitigations.pages.branches import (
    Branches,
    HardenedBranch,
    functions_to_rewrite,
    unexamined_callees,
)
from seqct.mitigations.pages.grouping import compile_and_confirm
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tables import HardenedTable, harden_tables, prototypes, reader
from seqct.mitigations.pages.tree import Code
from seqct.mitigations.tables.compiler import Compiler, line_directive
from seqct.mitigations.tables.source import Source, Table, write_output

Names = str | Sequence[str]


@dataclass(frozen=True)
class Oblivious:
    source: str
    output: str
    tables: list[HardenedTable]
    branches: list[HardenedBranch]
    notes: list[str]  # What was left as it is.

    def lines(self) -> list[str]:
        return [f"Wrote {self.output}", *map(str, [*self.tables, *self.branches]), *self.notes]


def harden(
    source: StrPath,
    *,
    output: StrPath,
    table: Names = (),
    secret: Names = (),
    public: Names = (),
    flags: Sequence[str] = (),
    optimise: bool = True,
) -> Oblivious:
    """`table` names tables, and `secret` the variables whose branches are to be hidden.

    `public` names variables and members that are never secret. `flags` are for the preprocessor.
    """
    path = Path(source)
    table, secret, public = (
        [n] if isinstance(n, str) else list(n) for n in (table, secret, public)
    )
    if not table and not secret:
        raise UsageError("nothing to harden: name a table with --table or a variable with --secret")
    if public and not secret:
        raise UsageError("--public has no meaning without --secret")
    prelude, text = "", read_file(path).removeprefix(codecs.BOM_UTF8)
    found: list[Table] = []
    tables: list[HardenedTable] = []
    branches: list[HardenedBranch] = []
    try:
        if table:
            front = Source(path, table, flags)
            found = front.tables
            prelude, text, tables = harden_tables(front, flags, optimise=optimise)
        notes = [
            f"Other files can still read {each.name} unprotected" for each in found if each.exported
        ]
        if secret:
            code, secrecy = _analyse(path, text, flags, found, secret, public)
            readers = frozenset(reader(each, kind) for each in found for kind in ("read", "row"))
            done = Branches(code, secrecy, readers, optimise)
            prelude, text, branches = prelude + done.prelude, done.text, done.results
            if callees := unexamined_callees(code, secrecy, readers):
                notes.append(f"Secrets reach code that was not examined: {', '.join(callees)}")
        else:
            notes.append("Branches and other arrays were not examined: --secret does that")
    except RecursionError:
        raise UsageError(
            f"{path} has an expression or a statement that is nested too deeply"
        ) from None
    head = prelude.encode() + line_directive(path)
    text = (head.replace(b"\n", b"\r\n") if b"\r\n" in text else head) + text
    compile_and_confirm(path, text, flags)
    write_output(output, text, path)
    return Oblivious(str(source), str(output), tables, branches, notes)


def _analyse(
    path: Path,
    text: bytes,
    flags: Sequence[str],
    tables: Sequence[Table],
    secret: Sequence[str],
    public: Sequence[str],
) -> tuple[Code, Secrecy]:
    """Parses the file, with macros expanded in the functions that will be rewritten."""
    code = Code(path, text, flags, prototypes(tables))
    secrecy = Secrecy(code, secret, public)
    _refuse_skipped_secrets(code, secrecy)
    rewritten = [
        f.span for f in functions_to_rewrite(code, secrecy) if code.syntax.is_here(f.cursor)
    ]
    macros = [m for m in code.syntax.invocations() if any(m.start in each for each in rewritten)]
    if not macros:
        return code, secrecy
    code = Code(path, Compiler(path, tuple(flags)).expand(text, macros), flags, prototypes(tables))
    return code, Secrecy(code, secret, public)


def _refuse_skipped_secrets(code: Code, secrecy: Secrecy) -> None:
    nodes = (node for tree in (*code.globals, *code.functions.values()) for node in tree.walk())
    names = {
        each.variable.spelling
        for each in nodes
        if each.variable and (secrecy.is_secret(each) or secrecy.points_to_secret(each))
    }
    for token in code.syntax.skipped_identifiers():
        if token.spelling in names:
            reason = (
                f"the secret '{token.spelling}' is used in a branch that the preprocessor skips"
            )
            code.syntax.refuse(token, reason)
