"""`harden fence`: protects x86-64 assembly against load value injection."""

import bisect
import re
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.options import StrPath, require_one_of
from seqct.harness.support.assembler import read_assembly
from seqct.harness.support.errors import UsageError
from seqct.mitigations.fence._analysis import Kind
from seqct.mitigations.fence.listing import Edit, Listing
from seqct.mitigations.fence.replacements import Replacements
from seqct.mitigations.fence.sites import fence_sites, fences_for_linker, refuse_fixed_offsets
from seqct.mitigations.fence.verify import RETURNS, guarded_returns
from seqct.mitigations.tables.files import write_output

MODES = ("full", "every-load", "return-only")
_REPLACED = {Kind.RETURN, Kind.MEMORY_JUMP, Kind.MEMORY_CALL, Kind.REPEATED_COMPARE}
_DATA = re.compile(r"\.(\d?byte|short|value|word|int|long|quad|octa|ascii|incbin|fill|insn)")


@dataclass(frozen=True)
class Fenced:
    source: str
    output: str
    mode: str
    returns: str
    loads: int  # In the input.
    fences: int  # Added, with those inside replacements.
    replaced_returns: int
    replaced_branches: int  # Jumps and calls through memory, and repeated comparisons.
    unprotected: int  # Loads that remain so, which only return-only mode allows.
    notes: list[str]

    def lines(self) -> list[str]:
        return [
            f"Wrote {self.output} in {self.mode} mode",
            f"{self.fences:,} fences for {self.loads:,} loads; replaced {self.replaced_returns:,} "
            f"returns and {self.replaced_branches:,} other branches on memory",
            *self.notes,
        ]


def harden(
    source: StrPath, *, output: StrPath, mode: str = "full", returns: str = "jump"
) -> Fenced:
    """`mode` is one of MODES. `returns` is "jump" for pop and jmp, or "guarded" to keep `ret`."""
    require_one_of(mode, MODES, "mode")
    require_one_of(returns, RETURNS, "kind of return")
    path, guarded = Path(source), returns == "guarded"
    original = Listing(path, _read(path))
    _refuse_unsupported(original)
    kinds = {Kind.RETURN} if mode == "return-only" else _REPLACED
    replacements = Replacements(original, kinds, guarded=guarded)
    cet_claims = [] if guarded or not replacements.counts[Kind.RETURN] else _drop_cet(original)
    listing = Listing(path, original.edited([*replacements.edits, *cet_claims]))
    if mode != "return-only":
        listing = Listing(path, listing.edited(_fences(listing, every_load=mode == "every-load")))

    # What is written is judged afresh, as the verifier would judge it.
    accepted = guarded_returns(listing.instructions) if guarded else set()
    exposed = sorted(listing.analysis.unprotected().keys() - accepted)
    if exposed and mode != "return-only":
        listing.refuse(exposed[0], "needs a fence inside a macro or raw bytes: write them out")
    write_output(output, listing.source.encode("latin-1"), path)

    notes = [f"{len(exposed):,} loads remain unprotected in this mode"] if exposed else []
    if cet_claims:
        notes.append("The output no longer claims CET support; guarded returns would keep it")
    if lines := _data_in_code(original):
        notes.append(f"Data in a code section was not treated as code, from line {lines[0]}")
    return Fenced(
        source=str(source),
        output=str(output),
        mode=mode,
        returns=returns,
        loads=sum(each.loads for each in original.instructions),
        fences=_count_fences(listing) - _count_fences(original),
        replaced_returns=replacements.counts[Kind.RETURN],
        replaced_branches=replacements.counts.total() - replacements.counts[Kind.RETURN],
        unprotected=len(exposed),
        notes=notes,
    )


def _read(path: Path) -> str:
    text = read_assembly(path)
    # The assembler would take these for comments, and the hardened code would not be what runs.
    directive = (
        r"#\s*(include|define|if|ifdef|ifndef)\b"
        if path.suffix == ".S"
        else "#(include|define|endif)"
    )
    if found := re.search(rf"(?m)^[ \t]*{directive}", text):
        line = text.count("\n", 0, found.start()) + 1
        raise UsageError(f"{path}:{line}: this needs the C preprocessor: run gcc -E first")
    return text


def _refuse_unsupported(listing: Listing) -> None:
    for each in listing.placed:
        if each.statement.word.startswith((".code16", ".code32")):
            raise UsageError(f"{listing.path}:{each.statement.line}: only 64-bit code is supported")
        if each.section.startswith((".gnu.lto_", ".llvm.lto")):
            reason = "the linker would compile this again, without fences: leave out -flto"
            raise UsageError(f"{listing.path}:{each.statement.line}: {reason}")
    for instruction in listing.instructions:
        if instruction.kind in (Kind.FAR, Kind.INVALID):
            listing.refuse(instruction.address, "cannot be protected")
    refuse_fixed_offsets(listing)


def _fences(listing: Listing, *, every_load: bool) -> list[Edit]:
    sites = fence_sites(listing)
    if every_load:
        fences = {each.address for each in listing.instructions if each.kind == Kind.FENCE}
        loads = (each for each in listing.instructions if each.loads and each.end not in fences)
        chosen = [(each.address, True) for each in loads]
    else:
        chosen = listing.analysis.fences(list(sites))
    return [*(sites[site] for site in chosen if site in sites), *fences_for_linker(listing)]


def _drop_cet(listing: Listing) -> list[Edit]:
    """A return by `jmp` breaks a shadow stack. Without the note, the linker leaves CET off."""
    statements = (each.statement for each in listing.placed)
    return [
        Edit(each.start, each.end, f'{each.word} .seqct.dropped,"e"')
        for each in statements
        if each.word in (".section", ".pushsection") and ".note.gnu.property" in each.operands
    ]


def _data_in_code(listing: Listing) -> list[int]:
    starts = [each.address for each in listing.instructions]
    return [
        each.statement.line
        for each in listing.emitting
        if each.addresses and _DATA.match(each.statement.word)
        if not (index := bisect.bisect_left(starts, each.addresses.stop))
        or listing.instructions[index - 1].end < each.addresses.stop
    ]


def _count_fences(listing: Listing) -> int:
    return sum(each.kind == Kind.FENCE for each in listing.instructions)
