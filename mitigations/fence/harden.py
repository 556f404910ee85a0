"""`harden fence`: protects x86-64 assembly against load value injection."""

import bisect
import re
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.options import StrPath, require_one_of
from seqct.harness.support.assembler import read_assembly
from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import count
from seqct.mitigations.fence._analysis import Kind
from seqct.mitigations.fence.conditionals import configurations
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
            f"{count(self.fences, 'fence')} for {count(self.loads, 'load')}; replaced "
            f"{count(self.replaced_returns, 'return')} and "
            f"{count(self.replaced_branches, 'other instruction')}",
            *self.notes,
        ]


def harden(
    source: StrPath, *, output: StrPath, mode: str = "full", returns: str = "jump"
) -> Fenced:
    """`mode` is one of MODES. `returns` is "jump" for pop and jmp, or "guarded" to keep `ret`."""
    require_one_of(mode, MODES, "mode")
    require_one_of(returns, RETURNS, "kind of return")
    path, guarded = Path(source), returns == "guarded"
    originals = _assemble(path)
    kinds = {Kind.RETURN} if mode == "return-only" else _REPLACED
    replaced = [Replacements(each, kinds, guarded=guarded) for each in originals]
    keeps_cet = guarded or not any(each.counts[Kind.RETURN] for each in replaced)
    cet_claims = [edit for each in originals if not keeps_cet for edit in _drop_cet(each)]
    listings = _edited(originals, [*(edit for n in replaced for edit in n.edits), *cet_claims])
    if mode != "return-only":
        fences = (_fences(each, every_load=mode == "every-load") for each in listings)
        listings = _edited(listings, [edit for each in fences for edit in each])

    # What is written is judged afresh, as the verifier would judge it. The counts are the first's.
    for listing in reversed(listings):
        accepted = guarded_returns(listing.instructions) if guarded else set()
        exposed = sorted(listing.analysis.unprotected().keys() - accepted)
        if exposed and mode != "return-only":
            listing.refuse(exposed[0], "needs a fence inside a macro or raw bytes: write them out")
    write_output(output, listing.source.encode("latin-1"), path)

    original, replacements = originals[0], replaced[0]
    notes = [f"This mode leaves {count(len(exposed), 'load')} unprotected"] if exposed else []
    if switches := sorted({name for each in originals for name in each.defined}):
        notes.append(f"Hardened with and without each of {', '.join(switches)}")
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


def _assemble(path: Path) -> list[Listing]:
    """In each configuration that the assembler accepts."""
    source, listings, errors = _read(path), [], []
    for defined in configurations(path, source):
        try:
            listings.append(Listing(path, source, defined))
        except UsageError as error:
            if "error:" not in str(error).lower():
                raise
            errors.append(error)
    if not listings:
        raise errors[0]
    for each in listings:
        _refuse_unsupported(each)
    return listings


def _edited(listings: list[Listing], edits: list[Edit]) -> list[Listing]:
    """One text must serve every configuration. A return that also saves r11 serves all."""
    first = listings[0]
    chosen: dict[Edit | int, Edit] = {}
    for edit in sorted(edits, key=lambda each: len(each.text)):
        key = edit if edit.start == edit.end else edit.start
        if key in chosen and not edit.text.endswith(chosen[key].text):
            line = first.source.count("\n", 0, edit.start) + 1
            reason = (
                "this needs another replacement in each configuration: fix the choice with .set"
            )
            raise UsageError(f"{first.path}:{line}: {reason}")
        chosen[key] = edit
    kept = set(chosen.values())
    source = first.edited(each for each in dict.fromkeys(edits) if each in kept)
    return [Listing(first.path, source, each.defined) for each in listings]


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
        if each.statement.is_code and "__morestack" in each.statement.text:
            reason = "this relies on the size of a return: leave out -fsplit-stack"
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
