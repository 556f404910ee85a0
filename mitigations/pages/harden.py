"""`harden pages`: makes a C file's sequence of code and data pages independent of its secrets."""

import contextlib
import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.options import StrPath
from seqct.harness.support.errors import UsageError
from seqct.mitigations.pages.branches import Branches, HardenedBranch
from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.grouping import SECTION
from seqct.mitigations.pages.hints import hints
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tables import HardenedTable, Tables
from seqct.mitigations.pages.tree import Tree
from seqct.mitigations.pages.unexamined import refuse_skipped_secrets, unexamined_callees
from seqct.mitigations.tables.compiler import Compiler, splice, with_prelude
from seqct.mitigations.tables.files import nested_too_deeply, read_source, write_output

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
    compiler = Compiler(path, tuple(flags))
    try:
        tables = Tables(compiler, read_source(compiler), table, public, optimise)
        notes = [f"Other files can still read {each} unprotected" for each in tables.exposed]
        if secret or public:
            code, secrecy = _analyse(compiler, tables, secret, public)
        if secret:
            done = _hide_branches(code, secrecy, tables, optimise)
            prelude, text, branches = tables.prelude + done.prelude(), done.text(), done.results()
            if callees := unexamined_callees(code, secrecy, tables.readers):
                notes.append(f"Secrets reach code that was not examined: {', '.join(callees)}")
        else:
            prelude, text, branches = tables.prelude, tables.text, []
            compiler.compile(text, prelude=prelude)
            notes.append("Branches and other arrays were not examined: --secret does that")
    except (RecursionError, ctypes.ArgumentError):  # ctypes wraps the first in the second.
        raise nested_too_deeply(path) from None
    write_output(output, with_prelude(prelude, path, text), path)
    return Oblivious(str(source), str(output), tables.results, branches, notes)


def _hide_branches(code: Code, secrecy: Secrecy, tables: Tables, optimise: bool) -> Branches:
    """Only compiling shows whether grouped code fits its page, and refers to nothing off it."""
    done = Branches(code, secrecy, tables, optimise, may_group=optimise)
    if any(each.method == "grouping" for each in done.results()):
        with contextlib.suppress(UsageError):
            elf = code.compiler.compile(done.text(), "-O2", prelude=tables.prelude + done.prelude())
            if not elf.get_section_by_name(f".rela{SECTION}"):
                return done
        done = Branches(code, secrecy, tables, optimise, may_group=False)
    code.compiler.compile(done.text(), prelude=tables.prelude + done.prelude())
    return done


def _analyse(
    compiler: Compiler, tables: Tables, secret: Sequence[str], public: Sequence[str]
) -> tuple[Code, Secrecy]:
    """Parses the file, once the functions that will be rewritten are free of what is in the way."""

    def parse(text: bytes) -> tuple[Code, Secrecy, list[Tree]]:
        code = tables.parse(text)
        secrecy = Secrecy(code, secret, public, tables.aligned)
        leaking = [f for f in code.functions.values() if any(map(secrecy.is_leak, f.walk()))]
        reached = (*leaking, *code.callees(leaking))
        return code, secrecy, [each for each in reached if code.syntax.is_here(each.cursor)]

    code, secrecy, rewritten = parse(tables.text)
    refuse_skipped_secrets(code, secrecy)
    if macros := [
        m for m in code.syntax.invocations() if any(m.start in f.span for f in rewritten)
    ]:
        code, secrecy, rewritten = parse(compiler.expand(code.text, macros))
    if dropped := {hint for each in rewritten for hint in hints(each, code.text, secrecy)}:
        code, secrecy, _ = parse(splice(code.text, [(each, b"") for each in dropped]))
    return code, secrecy
