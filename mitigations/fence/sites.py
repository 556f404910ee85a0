"""Where in a listing a fence may be written."""

import re

from seqct.mitigations.fence._analysis import Kind
from seqct.mitigations.fence.listing import Edit, Listing

Site = tuple[int, bool]  # An instruction's address, and whether the fence follows it.

_PADDING = (".align", ".balign", ".p2align", ".nops")


def fence_sites(listing: Listing) -> dict[Site, Edit]:
    """A fence before an instruction follows its labels, and one after it precedes the next ones."""
    code = [(each.addresses, each.statement) for each in listing.emitting if each.addresses]
    code = [(extent, statement) for extent, statement in code if statement.word not in _PADDING]
    starts = {extent.start: statement.start for extent, statement in code}
    ends = {extent.stop: statement.end for extent, statement in code}
    fixed = {site for sequence in _linker_sequences(listing) for site in sequence}
    sites = {}
    for each in listing.instructions:
        if each.address in starts and not each.landing_pad:
            sites[each.address, False] = _insert(starts[each.address], "lfence; ")
        if each.end in ends and each.falls_through:
            sites[each.address, True] = _insert(ends[each.end], "; lfence")
    return {site: edit for site, edit in sites.items() if site not in fixed}


def fences_for_linker(listing: Listing) -> list[Edit]:
    """The linker may turn a call to __tls_get_addr into a load, which the analysis never sees."""
    by_address = {each.address: each for each in listing.instructions}
    calls = (by_address[sequence[-1][0]] for sequence in _linker_sequences(listing))
    last = (statement for call in calls for statement in listing.statements_of(call)[-1:])
    return [_insert(statement.end, "; lfence") for statement in last]


def refuse_fixed_offsets(listing: Listing) -> None:
    """A branch written as a distance would miss its target once the code has grown."""
    for each in listing.instructions:
        if each.target is None:
            continue
        for statement in listing.statements_of(each)[-1:]:
            operand = re.sub(r'".*"', "", statement.operands)
            if statement.word not in _PADDING and (
                not statement.is_code or re.search(r"[+-]\s*\d+\s*$", operand)
            ):
                listing.refuse(each.address, "has a fixed distance: give its target a label")


def _linker_sequences(listing: Listing) -> list[list[Site]]:
    """The sites inside each thread-local access that the linker recognises by its bytes."""
    starts = {
        each.addresses.stop
        for each in listing.emitting
        if each.addresses and re.search(r"(?i)@tls[gl]d\b", each.statement.text)
    }
    return [
        [(first.address, True), (call.address, False)]
        for first, call in zip(listing.instructions, listing.instructions[1:], strict=False)
        if first.end in starts and call.kind == Kind.CALL
    ]


def _insert(offset: int, text: str) -> Edit:
    return Edit(offset, offset, text)
