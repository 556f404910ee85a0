"""`harden lut`: replaces reads of C tables, or whole functions, by code that hides its inputs."""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.options import StrPath, require_one_of
from seqct.harness.support import summary
from seqct.harness.support.errors import UsageError
from seqct.mitigations.lut.body import WORD, Body
from seqct.mitigations.lut.equivalence import Claim, require_equivalent
from seqct.mitigations.lut.forms import DEFAULT_FORM, FORMS
from seqct.mitigations.lut.functions import Functions, Replaced
from seqct.mitigations.tables.compiler import Compiler, with_prelude
from seqct.mitigations.tables.files import nested_too_deeply, read_source, write_output
from seqct.mitigations.tables.source import Source, Table


@dataclass(frozen=True)
class Lookup:
    table: str  # Or one row of it, such as "T[2]".
    entries: int  # Each was compared with the compiled lookup.
    reads: int
    loads: int  # For one read.
    table_bytes: int


@dataclass(frozen=True)
class Hardened:
    source: str
    output: str
    form: str
    line_safe: bool
    constant_time: bool
    lookups: list[Lookup]
    functions: list[Replaced]
    warnings: list[str]

    def lines(self) -> list[str]:
        lines = [f"Wrote {self.output} in the form '{self.form}'"]
        if self.lookups:
            header = ("table", "entries checked", "reads rewritten", "loads per read", "bytes")
            lines += summary.table(header, (tuple(vars(each).values()) for each in self.lookups))
        if self.functions:
            header = ("function", "bits in", "bits out", "LUTs", "cases checked")
            lines += summary.table(header, (tuple(vars(each).values()) for each in self.functions))
        lines += [f"Warning: {each}" for each in self.warnings]
        if self.constant_time:
            return [*lines, "Test the compiled program with `seqct check`."]
        return [
            *lines,
            "Offsets within a line still depend on the index, so the result fails ct-seq.",
            "Test the compiled program with `seqct leakage` or `seqct check --contract line-seq`.",
        ]


def harden(
    source: StrPath,
    *,
    output: StrPath,
    table: str | Sequence[str] = (),
    function: str | Sequence[str] = (),
    form: str = DEFAULT_FORM,
    cflags: Sequence[str] = (),
) -> Hardened:
    """`table` names arrays whose reads are replaced, and `function` pure functions.

    `cflags` are the options that `source` needs in order to compile, such as -I and -D.
    """
    require_one_of(form, tuple(FORMS), "form")
    table, function = ([each] if isinstance(each, str) else each for each in (table, function))
    if not table and not function:
        raise UsageError("nothing to harden: name a table with --table, or a --function")
    path, chosen = Path(source), FORMS[form]
    compiler = Compiler(path, tuple(cflags))
    code = f"/* From `seqct harden lut`, form {form}. Edit the original file. */\n"
    text, replaced, lookups, warnings = read_source(compiler), [], list[Lookup](), []
    if function:
        try:
            circuits = Functions(compiler, text, function, chosen)
        except (RecursionError, ctypes.ArgumentError):  # ctypes wraps the first in the second.
            raise nested_too_deeply(path) from None
        code, text, replaced = code + circuits.code, circuits.text, circuits.results
    if table:
        parsed = Source(compiler, text, table)
        more, text, lookups = _replace_reads(path, parsed, form)
        code += more
        warnings = [
            f"'{each.name}' is not static, and reads of it in other files are not protected"
            for each in parsed.tables
            if each.exported
        ]
    if function:
        compiler.object_file(text, prelude=code)
    write_output(output, with_prelude(code, path, text), path)

    if not chosen.line_safe:
        warnings.append(f"the form '{form}' reduces what the cache shows, and does not remove it")
    safety = (chosen.line_safe, chosen.constant_time)
    return Hardened(str(source), str(output), form, *safety, lookups, replaced, warnings)


def _replace_reads(path: Path, parsed: Source, form: str) -> tuple[str, bytes, list[Lookup]]:
    """Gives the code that must go ahead of the file, and the file."""
    chosen, code, lookups = FORMS[form], "", []
    claims: dict[str, Claim] = {}
    helpers: dict[str, str] = {}
    for each in parsed.tables:
        for label, reads, claim in _parts(each):
            if len(claim.values) > chosen.most_entries:
                raise UsageError(
                    f"{path}:{each.line}: '{label}' has {len(claim.values):,} entries, "
                    f"and the form '{form}' takes up to {chosen.most_entries:,}"
                )
            body = Body(helpers=helpers)
            result = chosen.lookup(body, claim.values, body.opaque(f"_i - {claim.first}"))
            head = f"{each.element} {claim.function}({WORD} _i)"
            code += body.function(head, f"({each.element})({result})")
            claims[label] = claim
            lookups.append(Lookup(label, len(claim.values), reads, body.loads, body.table_bytes))
    code = "".join(helpers.values()) + code
    require_equivalent(code, list(claims.values()))
    functions = {label: claim.function for label, claim in claims.items()}
    return code, parsed.rewrite(functions), lookups


def _parts(table: Table) -> Iterator[tuple[str, int, Claim]]:
    """A read whose row is written out need only hide its column."""
    for row in dict.fromkeys(table.rows):
        length = len(table.values) // (1 if row is None else table.shape[0])
        first = (row or 0) * length
        label = table.name if row is None else f"{table.name}[{row}]"
        function = f"seqct_lut{'' if row is None else row}_{table.name}"
        values = table.values[first : first + length]
        yield label, table.rows.count(row), Claim(function, first, values, table.element_size)
