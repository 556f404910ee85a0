"""`harden lut`: replaces reads of C tables by lookups that hide the index from the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.options import StrPath, require_one_of
from seqct.harness.support import summary
from seqct.harness.support.errors import UsageError
from seqct.mitigations.lut.body import Body
from seqct.mitigations.lut.equivalence import Claim, require_equivalent
from seqct.mitigations.lut.forms import FORMS
from seqct.mitigations.tables.compiler import Compiler, with_prelude
from seqct.mitigations.tables.files import read_source, write_output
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
    lookups: list[Lookup]
    warnings: list[str]

    def lines(self) -> list[str]:
        header = ("table", "entries checked", "reads rewritten", "loads per read", "bytes")
        return [
            f"Wrote {self.output} in the form '{self.form}'",
            *summary.table(header, (tuple(vars(each).values()) for each in self.lookups)),
            *(f"Warning: {each}" for each in self.warnings),
            "Offsets within a line still depend on the index, so the result fails ct-seq.",
            "Test the compiled program with `seqct leakage` or `seqct check --contract line-seq`.",
        ]


def harden(
    source: StrPath,
    *,
    table: str | Sequence[str],
    output: StrPath,
    form: str = "lines",
    cflags: Sequence[str] = (),
) -> Hardened:
    """`cflags` are the options that `source` needs in order to compile, such as -I and -D."""
    require_one_of(form, tuple(FORMS), "form")
    path, names = Path(source), [table] if isinstance(table, str) else table
    compiler = Compiler(path, tuple(cflags))
    chosen, parsed = FORMS[form], Source(compiler, read_source(compiler), names)
    code = f"/* Lookups from `seqct harden lut`, form {form}. Edit the original file. */\n"
    claims: dict[str, Claim] = {}
    lookups = []
    for each in parsed.tables:
        for label, reads, claim in _parts(each):
            if len(claim.values) > chosen.most_entries:
                raise UsageError(
                    f"{source}:{each.line}: '{label}' has {len(claim.values):,} entries, "
                    f"and the form '{form}' takes up to {chosen.most_entries:,}"
                )
            body = Body()
            result = chosen.lookup(body, claim.values, body.opaque(f"_i - {claim.first}"))
            code += body.function(claim.function, each.element, result)
            claims[label] = claim
            lookups.append(Lookup(label, len(claim.values), reads, body.loads, body.table_bytes))
    require_equivalent(code, list(claims.values()))
    functions = {label: claim.function for label, claim in claims.items()}
    write_output(output, with_prelude(code, path, parsed.rewrite(functions)), path)

    warnings = [
        f"'{each.name}' is not static, and reads of it in other files are not protected"
        for each in parsed.tables
        if each.exported
    ]
    if not chosen.line_safe:
        warnings.append(f"the form '{form}' reduces what the cache shows, and does not remove it")
    return Hardened(str(source), str(output), form, chosen.line_safe, lookups, warnings)


def _parts(table: Table) -> Iterator[tuple[str, int, Claim]]:
    """A read whose row is written out need only hide its column."""
    for row in dict.fromkeys(table.rows):
        length = len(table.values) // (1 if row is None else table.shape[0])
        first = (row or 0) * length
        label = table.name if row is None else f"{table.name}[{row}]"
        function = f"seqct_lut{'' if row is None else row}_{table.name}"
        values = table.values[first : first + length]
        yield label, table.rows.count(row), Claim(function, first, values, table.element_size)
